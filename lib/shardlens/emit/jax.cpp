#include <algorithm>
#include <map>
#include <set>

#include "shardlens/core/shard.hpp"
#include "shardlens/emit/facts.hpp"
#include "shardlens/emit/script.hpp"
#include "shardlens/emit/targets.hpp"
#include "shardlens/explain/graph/compiler_advice.hpp"
#include "shardlens/notation/tiling.hpp"
#include "shardlens/render/style.hpp"

namespace shardlens::emit {
namespace {

constexpr std::string_view kJaxImports = R"(import re
import warnings

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec as P

)";

constexpr std::string_view kJaxShardings = R"py(

def shardings(mesh, tree, name='', table=SPECS):
    """For jit's in_shardings and out_shardings, or device_put: a sharding for each leaf of the
    argument of that name, or of 'result'."""
    def sharding(path, leaf):
        dotted = jax.tree_util.keystr(path, simple=True, separator='.')
        for each in (name + jax.tree_util.keystr(path), f'{name}.{dotted}', dotted):
            if key_in(table, each) in table:
                return NamedSharding(mesh, table[key_in(table, each)])
        warnings.warn(f'The plan has no {name}{jax.tree_util.keystr(path)}, so it stays whole.')
        return NamedSharding(mesh, P())
    return jax.tree_util.tree_map_with_path(sharding, tree))py";

constexpr std::string_view kJaxConstrain = R"py(

def constrain(mesh, name, x):
    return jax.lax.with_sharding_constraint(x, shardings(mesh, x, name, ACTIVATIONS)))py";

class JaxWriter {
 public:
  explicit JaxWriter(const Program& program)
      : program_(program),
        mesh_(program.mesh.as_given().shape(), dim_names_of(program.mesh.as_given())) {}

  Emitted write() && {
    write_specs();
    write_optimizer_state();
    const bool names_activations = !is_from_jax() && write_activations();
    if (program_.model.takes_constraints) write_constraints();
    write_mesh();
    write_key_lookup(script_);
    script_.line(kJaxShardings);
    if (names_activations) script_.line(kJaxConstrain);
    list_differences();
    return std::move(script_).finish("A shardlens plan, for JAX.", program_, kJaxImports);
  }

 private:
  /// There, parameters are arguments like any other.
  [[nodiscard]] bool is_from_jax() const { return program_.model.takes_constraints; }

  /// The nearest that a PartitionSpec comes to the layout.
  std::string spec(TensorId id, const DistAttr& layout) {
    const ModelTensor& tensor = program_.model.tensors[id];
    const auto lost = [&](const char* sentence) { losses_[sentence].push_back(tensor.name); };
    const std::optional<DistAttr> given = on_given_mesh(layout, program_.mesh);
    if (!given) lost("A PartitionSpec cannot use a part of a mesh dim, so this leaves whole ");
    DistAttr dist =
        without_unit_dims(given.value_or(DistAttr::replicated(tensor.shape.size())), mesh_);
    if (!dist.partial.empty()) lost("A plain PartitionSpec owes no sum, so this reduces ");
    if (!dist.sections.empty()) {
      lost(
          "A PartitionSpec has no sections: reshape them into a dim of their own. This makes "
          "plain cuts in ");
    }
    for (int dim = 0; dim < tensor.shape.size(); ++dim) {
      MeshDims& dims = dist.dims_mapping[dim];
      while (tensor.shape[dim] % mesh_.shard_count(dims) != 0) {
        lost("JAX refuses uneven shards: pad the dim. This splits over fewer mesh dims ");
        dims.pop_back();
      }
    }
    return printable(spec_of(DistAttr(dist.dims_mapping), mesh_));
  }

  void add(NameTable& table, TensorId named, TensorId id, const DistAttr& layout) {
    table.add(program_.name_of(named), spec(id, layout), cat(program_.model.tensors[id].shape));
  }

  void write_specs() {
    NameTable table;
    std::vector<bool> listed(program_.tensors.size());
    for (const auto& ids : {inputs_of(program_), parameters_of(program_), program_.model.outputs}) {
      for (const TensorId id : ids) {
        if (listed[id] || program_.model.tensors[id].gradient_of != kNoTensor) continue;
        listed[id] = true;
        add(table, id, id, program_.layout_of(id));
        if (program_.name_of(id).starts_with('%')) nameless_.push_back(program_.name_of(id));
      }
    }
    script_.comment("Arguments and results, with the shapes that the plan has for them.");
    table.write(script_, "SPECS");
  }

  void write_optimizer_state() {
    NameTable table;
    std::vector<bool> listed(program_.tensors.size());
    bool is_spread = false;
    for (TensorId id = 0; id < length(listed); ++id) {
      const TensorId of = program_.model.tensors[id].laid_out_like;
      if (program_.model.tensors[id].part != StepPart::kOptimizerState || listed[of] ||
          program_.model.tensors[of].tied_to != kNoTensor) {
        continue;
      }
      listed[of] = true;
      is_spread = is_spread || program_.layout_id_of(id) != program_.layout_id_of(of);
      add(table, of, id, program_.layout_of(id));
    }
    if (!is_spread) return;
    script_.line();
    script_.comment("The optimiser's state, by parameter. Pass this to shardings() as its table.");
    table.write(script_, "OPTIMIZER_STATE");
  }

  bool write_activations() {
    NameTable table;
    for (const auto& [id, to] : moves_of(program_)) {
      if (program_.layouts[to].partial.empty()) add(table, id, id, program_.layouts[to]);
    }
    if (table.empty()) return false;
    script_.line();
    script_.comment("Where the plan communicates. Pass each through constrain().");
    table.write(script_, "ACTIVATIONS");
    script_.differs(
        "XLA lays out activations as it likes, unless the model passes those in "
        "ACTIVATIONS through constrain().");
    return true;
  }

  void write_constraints() {
    if (program_.used_dims.empty()) return;
    const std::vector<Constraint> constraints = constraints_for(program_);
    if (constraints.empty()) return;
    script_.line();
    script_.comment("For jax.lax.with_sharding_constraint, in the function itself:");
    script_.line("CONSTRAINTS = [");
    std::set<std::string> places;
    std::vector<std::string> disputed;
    for (const Constraint& each : constraints) {
      const ModelOp& op = program_.model.ops[each.op];
      const std::string& line = op.source.empty() ? op.name : op.source;
      const std::string place =
          cat(string_code(line), ", ",
              string_code(cat(each.is_operand ? "operand of " : "result of ", op.type)), ", ",
              tuple_of(program_.model.tensors[each.tensor].shape));
      if (!places.insert(place).second) disputed.push_back(line);
      script_.line("    (", place, ", ", spec(each.tensor, program_.layouts[each.layout]), "),");
    }
    script_.line(']');
    if (!disputed.empty()) {
      script_.differs("The plan has several layouts for like values at ", some_of(disputed),
                      ", for different layers or for the gradient. One constraint there cannot ",
                      "ask for them all.");
    }
    script_.differs(
        "XLA lays out the values inside as it likes, unless the function has the "
        "constraints in CONSTRAINTS. `graph --observed` judges what it compiled.");
  }

  void write_mesh() {
    const Mesh& given = program_.mesh.as_given();
    std::vector<std::string> names;
    for (const std::string& name : mesh_.dim_names()) names.push_back(string_code(name));
    script_.line("\n\ndef make_mesh():");
    script_.line("    devices = np.array(jax.devices())[",
                 is_renumbered(given) ? cat('[', join(given.process_ids()), ']')
                                      : cat(':', given.device_count()),
                 ']');
    script_.line("    return Mesh(devices.reshape(", join(given.shape()), "), ", tuple_of(names),
                 ')');
  }

  /// Where operators take several partial sums, and leave one to be reduced.
  [[nodiscard]] std::vector<std::string> sums_of_partials() const {
    std::vector<std::string> places;
    for (const Instruction& run : program_.instructions) {
      if (run.kind != Instruction::Kind::kRun) continue;
      const auto is_partial = [&](CopyId copy) {
        return copy != kNoCopy && !program_.layouts[program_.copies[copy].layout].partial.empty() &&
               !program_.model.tensors[program_.copies[copy].tensor].shape.empty();
      };
      if (std::count_if(run.inputs.begin(), run.inputs.end(), is_partial) < 2) continue;
      const ModelOp& op = program_.model.ops[run.op];
      places.push_back(op.source.empty() ? op.name : op.source);
    }
    return places;
  }

  void list_differences() {
    if (const std::vector<std::string> sums = sums_of_partials(); !sums.empty()) {
      script_.differs("The plan adds up partial sums before it reduces them, at ", some_of(sums),
                      ". No constraint asks for that, and XLA may reduce each on its own.");
    }
    for (const auto& [sentence, names] : losses_) script_.differs(sentence, some_of(names), '.');
    if (!nameless_.empty()) {
      script_.differs("The program does not name ", some_of(nameless_), ", so shardings() cannot ",
                      "find them. Print it with as_text(debug_info=True).");
    }
    const std::vector<bool> linear = linear_weights(program_);
    if (std::find(linear.begin(), linear.end(), true) != linear.end()) {
      script_.differs(
          "The weights of linear layers are [out, in], as in PyTorch. Reverse the spec "
          "of a kernel that is [in, out].");
    }
    if (const MeshDimSet dims = dims_in(program_, {Role::kPipeline}); !dims.empty()) {
      script_.differs("A PartitionSpec cannot say which stage runs a layer. Nothing is split over ",
                      label_of(program_, dims), ", whose devices each run the whole model.");
    }
    if (!activations_sent(program_, dims_in(program_, {Role::kContext}),
                          {StepKind::kCollectivePermute})
             .empty() &&
        !is_from_jax()) {
      script_.differs(
          "The plan passes keys, values or halos between neighbours. XLA does that for "
          "convolutions, but ring attention takes a shard_map.");
    }
    if (const std::string loop = loop_settings(program_); !loop.empty()) script_.differs(loop);
  }

  const Program& program_;
  /// As the user gave it, with names.
  Mesh mesh_;
  Script script_;
  /// The start of a sentence, and the tensors that it is about.
  std::map<std::string_view, std::vector<std::string>> losses_;
  std::vector<std::string> nameless_;
};

}  // namespace

Emitted for_jax(const Program& program) { return JaxWriter(program).write(); }

}  // namespace shardlens::emit
