#include "shardlens/verify/replay.hpp"

#include "shardlens/model/op_call.hpp"
#include "shardlens/ops/registry.hpp"
#include "shardlens/verify/end_to_end.hpp"
#include "shardlens/verify/random.hpp"
#include "support/catch.hpp"
#include "support/graphs.hpp"

namespace shardlens {
namespace {

/// Grows a model one valid operator at a time, and pins some tensors to any legal layout.
class RandomModelMaker {
 public:
  explicit RandomModelMaker(std::uint64_t seed) : random_(seed) {
    const std::array<Shape, 4> meshes{Shape{2}, Shape{2, 2}, Shape{3, 2}, Shape{2, 1, 2}};
    model_.mesh = Mesh(meshes[random_.below(4)]);
  }

  Model make(int ops) && {
    add_tensor({any_size(), any_size(), any_size()}, TensorRole::kInput);
    while (length(model_.ops) < ops) add_any_op();
    model_.outputs = {activations_.back(), any_activation()};
    for (ModelTensor& tensor : model_.tensors) {
      const double share = tensor.role == TensorRole::kActivation ? 0.2 : 0.7;
      if (random_.chance(share)) tensor.pinned = any_layout(tensor.shape.size());
    }
    return std::move(model_);
  }

 private:
  Size any_size() { return 2 + random_.below(4); }

  TensorId any_activation() {
    const int back = static_cast<int>(random_.below(std::min(length(activations_), 4)));
    return activations_[length(activations_) - 1 - back];
  }

  DistAttr any_layout(int rank) {
    DistAttr dist = DistAttr::replicated(rank);
    for (const MeshDim dim : model_.mesh->dims()) {
      if (random_.chance(0.1)) {
        dist.partial.set(dim, Reduction::kSum);
      } else if (rank > 0 && random_.chance(0.6)) {
        dist.dims_mapping[static_cast<int>(random_.below(rank))].push_back(dim);
      }
    }
    return dist;
  }

  TensorId add_tensor(const Shape& shape, TensorRole role = TensorRole::kParameter) {
    const TensorId id = length(model_.tensors);
    ModelTensor& tensor = model_.tensors.emplace_back();
    tensor.name = cat('t', id);
    tensor.shape = shape;
    tensor.role = role;
    if (role == TensorRole::kInput || role == TensorRole::kActivation) activations_.push_back(id);
    return id;
  }

  void add_op(std::string_view type, std::vector<TensorId> inputs, Attributes attributes = {}) {
    const Signature& signature = operator_named(type).signature;
    ModelOp op{cat("op", model_.ops.size()), &signature, signature.name, std::move(inputs), {},
               std::move(attributes)};
    const Shape shape = describe(call_of(model_, op)).outputs[0].shape();
    op.outputs.push_back(add_tensor(shape, TensorRole::kActivation));
    model_.ops.push_back(std::move(op));
  }

  /// Another tensor that broadcasts against `x`.
  TensorId partner_of(TensorId x) {
    const Shape shape = model_.tensors[x].shape;
    const TensorId other = any_activation();
    if (model_.tensors[other].shape == shape) return other;
    return add_tensor({shape.back()},
                      random_.chance(0.3) ? TensorRole::kConstant : TensorRole::kParameter);
  }

  void add_any_op() {
    const TensorId x = any_activation();
    const Shape shape = model_.tensors[x].shape;
    const Size axis = random_.below(3);
    switch (random_.below(12)) {
      case 0:
      case 1: return add_op("matmul", {x, add_tensor({shape.back(), any_size()})});
      case 2: return add_op("matmul", {x, x}, {{"transpose_y", true}});
      case 3: return add_op("add", {x, partner_of(x)});
      case 4: return add_op("multiply", {x, partner_of(x)});
      case 5: return add_op(random_.chance(0.5) ? "tanh" : "scale", {x});
      case 6: return add_op("softmax", {x}, {{"axis", axis}});
      case 7:
        return add_op(std::array{"sum", "mean", "max"}[random_.below(3)], {x},
                      {{"axis", Integers{axis}}, {"keepdim", true}});
      case 8:
        return add_op("transpose", {x}, {{"perm", Integers{axis, (axis + 2) % 3, (axis + 1) % 3}}});
      case 9: return add_op("reshape", {x}, {{"shape", Integers{shape[1], shape[0], shape[2]}}});
      case 10:
        return add_op("layer_norm", {x, add_tensor({shape.back()})},
                      {{"begin_norm_axis", Size{2}}});
      default:
        if (shape[static_cast<int>(axis)] < 5) add_op("concat", {x, x}, {{"axis", axis}});
    }
  }

  Random random_;
  Model model_;
  std::vector<TensorId> activations_;
};

/// `tanh(x w)` with the contracted dim split, so that one all-reduce lies between them.
Program reducing_program(Size size) {
  const std::string shape = cat("{\"shape\": [", size, ", ", size, "], \"dims_mapping\": ");
  return program_of({model_from(graph_text(
      cat(R"("x": )", shape, R"(["dp", "tp"]}, "w": )", shape, R"(["tp"], "parameter": true},
          "y": {"dims_mapping": ["dp"]}, "h": {"dims_mapping": ["dp"]})"),
      R"({"op": "matmul", "inputs": ["x", "w"], "outputs": ["h"]},
         {"op": "tanh", "inputs": ["h"], "outputs": ["y"]})"))});
}

/// Cross entropy over split classes, which communicates inside.
Program exchanging_program(Size rows, Size classes) {
  return program_of({model_from(graph_text(
      cat(R"("logits": {"dims_mapping": ["dp", "tp"], "shape": [)", rows, ", ", classes, R"(]},
          "labels": {"dims_mapping": ["dp"], "dtype": "int64", "shape": [)",
          rows, ", 1]}"),
      R"({"op": "cross_entropy_with_softmax", "inputs": ["logits", "labels"],
          "outputs": [null, "loss"]})"))});
}

std::string replayed(const Program& program) {
  const Verdict verdict = verify_program(program);
  return cat(name_of(verdict.kind), ": ", verdict.reason);
}

}  // namespace

TEST_CASE("Random graphs compute what they do unsplit, forward and backward", "[replay][random]") {
  int collectives = 0;
  int run_whole = 0;
  constexpr int kGraphs = 60;
  for (std::uint64_t seed = 0; seed < kGraphs; ++seed) {
    const Model model = RandomModelMaker(seed).make(3 + static_cast<int>(seed % 8));
    const Program program = program_of({model, {.backward = true}});
    const Verdict verdict = verify_program(program, seed);
    INFO("seed " << seed << ": " << verdict.reason);
    REQUIRE(verdict.sound());
    for (TensorId id = 0; id < length(model.tensors); ++id) {
      if (model.tensors[id].pinned) REQUIRE(program.layout_of(id) == model.tensors[id].pinned);
    }
    collectives += length(program.collectives);
    run_whole += verdict.reason.starts_with("With ") ? 1 : 0;
  }
  CHECK(collectives > 2 * kGraphs);
  CHECK(run_whole == kGraphs);
}

TEST_CASE("A broken program is wrong, at any size", "[replay]") {
  const Size size = GENERATE(8, 16384);
  Program program = reducing_program(size);
  REQUIRE(collectives_in(GraphAccount(program)) == cat("all_reduce tp h ", 3 * size * size));
  REQUIRE_THAT(replayed(program), has_text(size == 8 ? "sound: With 2 operators" : "sound: Of 2"));
  const Instruction reshard = program.instructions[1];
  ReshardPlan& plan = program.reshards[reshard.how];
  const LayoutId owing = program.copies[reshard.inputs[0]].layout;
  const LayoutId reduced = program.copies[reshard.outputs[0]].layout;
  Launch& product = program.launches[program.instructions[0].how];

  SECTION("a reshard is dropped") {
    program.instructions.erase(program.instructions.begin() + 1);
    program.collectives.clear();
    CHECK_THAT(replayed(program), has_text(R"(wrong: Nothing has laid "h" out as [dp, -1] by)"));
  }
  SECTION("a reshard's step is dropped") {
    plan = ReshardPlan();
    program.collectives.clear();
    CHECK_THAT(replayed(program), has_text(R"(wrong: Resharding "h" from [dp, -1] owing sum(tp))"));
  }
  SECTION("a collective is not listed") {
    program.collectives.clear();
    CHECK_THAT(replayed(program), has_text("wrong: The reshard of \"h\" runs one all_reduce"));
  }
  SECTION("a collective lists other bytes than its step") {
    ++program.collectives[0].bytes;
    CHECK_THAT(replayed(program), has_text("wrong: The reshard of \"h\" has no all_reduce"));
  }
  SECTION("both have the wrong bytes") {
    plan.bytes = plan.steps[0].bytes = program.collectives[0].bytes /= 2;
    CHECK_THAT(replayed(program), has_text("wrong: Resharding") && has_text(" bytes, not "));
  }
  SECTION("an operator reads a copy in another layout than it runs with") {
    program.instructions[2].inputs[0] = reshard.inputs[0];
    CHECK_THAT(replayed(program), has_text(R"(wrong: "y" reads "h" as [dp, -1], but)"));
  }
  SECTION("an operator reads another tensor") {
    program.instructions[0].inputs[1] = program.instructions[0].inputs[0];
    CHECK_THAT(replayed(program), has_text(R"(wrong: "h" reads "w", but the program has "x")"));
  }
  SECTION("an operator is said to owe nothing") {
    product.outputs[0] = reduced;
    program.instructions[0].outputs[0] = reshard.outputs[0];
    program.instructions.erase(program.instructions.begin() + 1);
    program.collectives.clear();
    CHECK_THAT(replayed(program), has_text(R"(wrong: At "h" (matmul): )"));
    if (size == 8) CHECK(run_end_to_end(program, 0).value().tensor == "h");
  }
  SECTION("a sum is let through an operator that is not linear") {
    Instruction& tanh = program.instructions[2];
    program.launches[tanh.how].inputs[0] = program.launches[tanh.how].outputs[0] = owing;
    tanh.inputs[0] = reshard.inputs[0];
    program.copies[tanh.outputs[0]].layout = owing;
    CHECK_THAT(replayed(program), has_text(R"(wrong: At "y" (tanh): )"));
    program.model.tensors[program.model.outputs[0]].pinned.reset();
    CHECK_THAT(replayed(program), has_text(R"(wrong: The output "y" still owes sum(tp))"));
  }
}

TEST_CASE("What a kernel exchanges is held against what is listed", "[replay]") {
  const bool is_large = GENERATE(false, true);
  Program program = is_large ? exchanging_program(16384, 128000) : exchanging_program(8, 64);
  ExchangeSteps& listed = program.launches[program.instructions[0].how].exchanges;
  REQUIRE_FALSE(listed.empty());
  REQUIRE_THAT(replayed(program), has_text("sound: "));

  listed[0].bytes = program.collectives[0].bytes += 6;
  CHECK_THAT(replayed(program), has_text(is_large ? "unverified: " : "wrong: "));
  listed.clear();
  program.collectives.clear();
  CHECK_THAT(replayed(program), has_text("wrong: ") && has_text("but the program lists nothing"));
}

TEST_CASE("An operator without a kernel leaves a program unverified", "[replay]") {
  const Program program = program_of(
      {model_from(graph_text(R"("x": {"shape": [2]}, "y": {"shape": [2]})",
                             R"({"op": "mystery", "inputs": ["x"], "outputs": ["y"]})"))});
  CHECK_THAT(replayed(program), has_text("unverified: There is no kernel for mystery"));
}

}  // namespace shardlens
