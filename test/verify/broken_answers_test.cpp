#include "shardlens/ops/examples.hpp"
#include "shardlens/verify/run.hpp"
#include "support/catch.hpp"
#include "verify/sweep.hpp"

namespace shardlens::testing {
namespace {

using Breakage = std::function<void(Layouts&)>;

void forget_partials(Layouts& layouts) {
  for (DistAttr& dist : layouts.outputs) dist.partial = {};
}

void call_every_partial_a_sum(Layouts& layouts) {
  for (DistAttr& dist : layouts.outputs) {
    for (const MeshDim dim : dist.partial.dims()) dist.partial.set(dim, Reduction::kSum);
  }
}

/// Applies `change` to the first input and output, if nothing uses mesh dim 0.
void with_free_mesh_dim(Layouts& layouts, const std::function<void(DistAttr&)>& change) {
  const auto uses = [](const DistAttr& dist) {
    return (dist.split_dims() | dist.partial.dims()).contains(MeshDim(0));
  };
  if (std::any_of(layouts.inputs.begin(), layouts.inputs.end(), uses)) return;
  if (std::any_of(layouts.outputs.begin(), layouts.outputs.end(), uses)) return;
  change(layouts.inputs[0]);
  change(layouts.outputs[0]);
}

void pass_a_partial(Layouts& layouts) {
  with_free_mesh_dim(layouts,
                     [](DistAttr& dist) { dist.partial.set(MeshDim(0), Reduction::kSum); });
}

void split_the_last_dim(Layouts& layouts) {
  with_free_mesh_dim(layouts, [](DistAttr& dist) {
    if (!dist.dims_mapping.empty()) dist.dims_mapping.back().push_back(MeshDim(0));
  });
}

/// Has a mesh dim do something else on one tensor, or the same on the first input and output.
void break_at_random(Layouts& layouts, const Mesh& mesh, Random& random) {
  const MeshDim mesh_dim(static_cast<int>(random.below(mesh.rank())));
  const Size choice = random.below(6);
  const auto change = [&](DistAttr& dist) {
    dist.partial.erase(mesh_dim);
    for (MeshDims& dims : dist.dims_mapping) {
      if (dims.contains(mesh_dim)) dims = {};
    }
    if (choice < dist.dims_mapping.size()) {
      dist.dims_mapping[static_cast<int>(choice)].push_back(mesh_dim);
    } else if (choice == 5) {
      dist.partial.set(mesh_dim, Reduction::kSum);
    }
  };
  change(layouts.outputs[0]);
  if (random.chance(0.8)) change(layouts.inputs[0]);
}

}  // namespace

TEST_CASE("the sweep catches each kind of broken rule", "[verify][sweep]") {
  const std::vector<std::pair<std::string_view, Breakage>> broken_rules{
      {"matmul", forget_partials},
      {"add_grad", forget_partials},
      {"layer_norm_grad", forget_partials},
      {"embedding", forget_partials},
      {"min", call_every_partial_a_sum},
      {"prod", call_every_partial_a_sum},
      {"mean", call_every_partial_a_sum},
      {"relu", pass_a_partial},
      {"scale", pass_a_partial},
      {"cast", pass_a_partial},
      {"softmax", split_the_last_dim},
      {"swiglu", split_the_last_dim},
      {"cumsum", split_the_last_dim},
      {"conv1d", split_the_last_dim},
  };
  for (const auto& [name, breakage] : broken_rules) {
    INFO(name);
    int caught = 0;
    for_each_answer(operator_named(name), {}, [&, &spoil = breakage](const SweepCase& answer) {
      Layouts layouts = answer.layouts;
      spoil(layouts);
      if (complaint_about(answer, layouts).value_or("").starts_with("wrong")) ++caught;
    });
    CHECK(caught > 0);
  }
}

TEST_CASE("a twin gives the verdict of the real sizes", "[verify][twin]") {
  SweepSettings settings = SweepSettings::from_environment();
  const double share = settings.every_layout ? 1 : 0.04;
  settings = {.answers = 2, .seed = settings.seed};
  settings.sizes = {{12, 8, 6, 4, 6, 4}, {7, 9, 5, 6, 3, 4}};
  settings.meshes = {Shape{3, 4}, Shape{2, 6}, Shape{5, 2}};
  Random random(settings.seed);
  int wrong = 0;
  for (const Operator& op : all_operators()) {
    if (!has_kernel(op.signature)) continue;
    for_each_answer(op, settings, [&](const SweepCase& answer) {
      if (!random.chance(share)) return;
      Layouts layouts = answer.layouts;
      if (random.chance(0.7)) break_at_random(layouts, answer.mesh, random);
      const auto real = complaint_about(answer, layouts, {.real_size_steps = limits::kTwinSteps});
      const auto twin = complaint_about(answer, layouts, {.real_size_steps = 0});
      wrong += real ? 1 : 0;
      INFO("real: " << real.value_or("sound") << "\ntwin: " << twin.value_or("sound"));
      CHECK(real.value_or("sound").substr(0, 5) == twin.value_or("sound").substr(0, 5));
    });
  }
  CHECK(wrong > 50);
}

}  // namespace shardlens::testing
