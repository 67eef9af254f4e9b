#include <map>

#include "shardlens/core/shard.hpp"
#include "shardlens/emit/facts.hpp"
#include "shardlens/emit/script.hpp"
#include "shardlens/emit/targets.hpp"

namespace shardlens::emit {
namespace {

constexpr std::string_view kPaddleImports = R"(import re

import numpy as np
import paddle.distributed as dist
from paddle.distributed import Replicate, Shard

)";

constexpr std::string_view kPaddleParameters = R"py(

def parallelize(model, mesh):
    """Finds parameters by their dotted names or their own. Make the optimiser afterwards."""
    sharded, found = {}, set()
    for path, layer in model.named_sublayers(include_self=True):
        for own_name, parameter in list(layer.named_parameters(include_sublayers=False)):
            name = f'{path}.{own_name}' if path else own_name
            name = name if key_in(PARAMETERS, name) in PARAMETERS else parameter.name
            key = key_in(PARAMETERS, name)
            if key in PARAMETERS and parameter.name not in sharded:
                found.add(key)
                sharded[parameter.name] = dist.shard_tensor(
                    parameter, )py";

/// It follows the code for the parameter's mesh.
constexpr std::string_view kPaddleParametersEnd = R"py(, PARAMETERS[key])
    if found != PARAMETERS.keys():
        raise KeyError(f'The model has no {sorted(PARAMETERS.keys() - found)}.')
    # Layers that shared a parameter still do.
    for layer in model.sublayers(include_self=True):
        for own_name, parameter in list(layer.named_parameters(include_sublayers=False)):
            layer.add_parameter(own_name, sharded.get(parameter.name, parameter))
    return model


def shard_input(name, tensor, mesh):
    """Takes the input of all replicas together."""
    return dist.shard_tensor(tensor, mesh, INPUTS[key_in(INPUTS, name)]))py";

constexpr std::string_view kPaddleConstrain = R"py(

def constrain(name, x):
    return dist.reshard(x, x.process_mesh, ACTIVATIONS[key_in(ACTIVATIONS, name)]))py";

class PaddleWriter {
 public:
  explicit PaddleWriter(const Program& program)
      : program_(program),
        pipeline_(dims_in(program, {Role::kPipeline})),
        dims_(program.mesh.dims() - pipeline_) {}

  Emitted write() && {
    write_parameters();
    NameTable inputs;
    for (const TensorId id : inputs_of(program_)) add(inputs, id, program_.layout_of(id));
    script_.line();
    inputs.write(script_, "INPUTS");
    const bool names_activations = write_activations();
    if (!pipeline_.empty()) write_stages(script_, program_);
    write_mesh();
    write_key_lookup(script_);
    script_.line(kPaddleParameters, pipeline_.empty() ? "mesh" : "mesh_of(name, mesh)",
                 kPaddleParametersEnd);
    if (names_activations) script_.line(kPaddleConstrain);
    list_differences();
    return std::move(script_).finish("A shardlens plan, for Paddle's auto parallel.", program_,
                                     kPaddleImports);
  }

 private:
  void lose(const char* sentence, TensorId id) {
    losses_[sentence].push_back(program_.name_of(id));
  }

  std::string shard(TensorId id, const DistAttr& dist, int dim, int order, int paddle_dim) {
    const MeshDims& dims = dist.dims_mapping[dim];
    const Sections& sections = dist.sections[dims[order]];
    const bool has_factor = !sections.plain() && sections.all_equal() && dims.size() == 1;
    if (!sections.plain() && !has_factor) {
      lose("split_factor has only equal sections, on one mesh dim. This makes plain cuts in ", id);
    }
    if (has_factor) return cat("Shard(", paddle_dim, ", split_factor=", sections.count(), ')');
    return cat("Shard(", paddle_dim, dims.size() > 1 ? cat(", shard_order=", order) : "", ')');
  }

  void add(NameTable& table, TensorId id, const DistAttr& layout, bool is_transposed = false) {
    Shape shape = program_.model.tensors[id].shape;
    const DistAttr dist = without_unit_dims(layout, program_.mesh);
    if (!dist.partial.empty()) lose("This owes no reduction, where the plan does, in ", id);
    std::map<MeshDim, std::string> by_mesh_dim;
    for (int dim = 0; dim < shape.size(); ++dim) {
      const MeshDims& dims = dist.dims_mapping[dim];
      for (int order = 0; order < dims.size(); ++order) {
        by_mesh_dim[dims[order]] = shard(id, dist, dim, order, is_transposed ? 1 - dim : dim);
      }
      if (shape[dim] % program_.mesh.shard_count(dims) != 0) {
        lose("Paddle may cut at other places than the plan in the uneven shards of ", id);
      }
    }
    std::vector<std::string> placements;
    for (const MeshDim dim : dims_) {
      placements.push_back(by_mesh_dim.try_emplace(dim, "Replicate()").first->second);
    }
    // A stage of one device still has a mesh of one dim.
    if (placements.empty()) placements.emplace_back("Replicate()");
    if (is_transposed) std::swap(shape[0], shape[1]);
    table.add(program_.name_of(id), cat('[', join(placements), ']'), cat(shape));
  }

  void write_parameters() {
    const std::vector<bool> linear = linear_weights(program_);
    NameTable table;
    for (const TensorId id : parameters_of(program_)) {
      add(table, id, program_.layout_of(id), linear[id]);
    }
    script_.comment(cat("A placement for each mesh dim", pipeline_.empty() ? "" : " of a stage",
                        ". The weight of a linear layer is [in, out], as Paddle stores it."));
    table.write(script_, "PARAMETERS");
  }

  bool write_activations() {
    NameTable table;
    for (const auto& [id, to] : moves_of(program_)) {
      if (program_.layouts[to].partial.empty()) add(table, id, program_.layouts[to]);
    }
    if (table.empty()) return false;
    script_.line();
    script_.comment("Where the plan communicates. Pass each through constrain().");
    table.write(script_, "ACTIVATIONS");
    return true;
  }

  void write_mesh() {
    const Mesh& mesh = program_.mesh;
    std::vector<std::string> names;
    for (const std::string& name : dim_names_of(mesh)) names.push_back(string_code(name));
    script_.line("\n\ndef make_mesh():");
    script_.line("    ranks = np.",
                 is_renumbered(mesh) ? cat("array([", join(mesh.process_ids()), "])")
                                     : cat("arange(", mesh.device_count(), ')'),
                 ".reshape(", join(mesh.shape()), ')');
    script_.line("    return dist.ProcessMesh(ranks, dim_names=[", join(names), "])");
    if (pipeline_.empty()) return;
    const MeshDim dim = *pipeline_.begin();
    script_.line("\n\ndef stage_mesh(stage, mesh):");
    script_.line("    return mesh.get_mesh_with_dim(", string_code(dim_names_of(mesh)[dim.index()]),
                 ", stage % ", mesh.size(dim), ')');
    script_.line(R"py(

def mesh_of(name, mesh):
    """That of the first stage that holds the parameter."""
    holds = [any(f'{name}.'.startswith(f'{part}.') for part in stage) for stage in STAGES]
    return stage_mesh(holds.index(True), mesh))py");
    script_.differs(
        "Placements put the stages on their devices, but schedule nothing. Give "
        "shard_input a stage_mesh(), and dist.reshard each stage's result to the next.");
  }

  void list_differences() {
    for (const auto& [sentence, names] : losses_) script_.differs(sentence, some_of(names), '.');
    if (!program_.used_dims.empty()) {
      script_.differs(
          "Paddle lays out one operator at a time, which `graph --eager` shows. It may "
          "communicate elsewhere than the plan does.");
    }
    const MeshDimSet replicas = dims_in(program_, {Role::kData, Role::kContext});
    if (program_.model.train && program_.model.train->shard_optimizer && !replicas.empty()) {
      script_.differs("The optimiser's state is split over ", label_of(program_, replicas),
                      " only if it is wrapped by dist.shard_optimizer, with ShardingStage1.");
    }
    if (const std::string loop = loop_settings(program_); !loop.empty()) script_.differs(loop);
  }

  const Program& program_;
  MeshDimSet pipeline_;
  /// Those of one stage.
  MeshDimSet dims_;
  Script script_;
  /// The start of a sentence, and the tensors that it is about.
  std::map<std::string_view, std::vector<std::string>> losses_;
};

}  // namespace

Emitted for_paddle(const Program& program) { return PaddleWriter(program).write(); }

}  // namespace shardlens::emit
