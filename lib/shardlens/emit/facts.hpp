#pragma once

#include <optional>
#include <string>
#include <vector>

#include "shardlens/model/program.hpp"

// What several targets need to know about a program.

namespace shardlens::emit {

/// Those of several devices that have any of these roles.
MeshDimSet dims_in(const Program& program, std::initializer_list<Role> roles);

/// The mesh's own, or `d0`, `d1` and so on.
std::vector<std::string> dim_names_of(const Mesh& mesh);
/// For sentences, by those names: `dp and cp`.
std::string label_of(const Program& program, MeshDimSet dims);
/// Whether the devices have numbers other than their positions.
bool is_renumbered(const Mesh& mesh);

/// As the model has them, without a pipeline's copies.
std::vector<TensorId> parameters_of(const Program& program);
std::vector<TensorId> inputs_of(const Program& program);
/// The parameter that a tensor is, or is a working copy of; or kNoTensor. By tensor.
std::vector<TensorId> parameters_behind(const Program& program);
/// It depends on an input.
bool is_activation(const Program& program, TensorId id);

/// `model.norm` of `model.norm.weight`; empty for a path of one part.
std::string_view owner_of(std::string_view path);
/// Whether it is that module, or something in it.
bool is_within(std::string_view path, std::string_view module);

/// By operator, the module that it is in. Where the file gives none at all, an operator that reads
/// `m.weight` is in `m`. Those of other passes, and those on weights alone, are in none.
std::vector<std::string_view> modules_by_op(const Program& program);

/// What a module is known to be, from the one operator that it runs.
enum class ModuleKind : std::uint8_t { kOther, kLinear, kEmbedding };
/// kLinear is as PyTorch has it: one product with `module.weight`, which is `[out, in]`.
ModuleKind kind_of(const Program& program, const ModelOp& op, std::string_view module,
                   const std::vector<TensorId>& behind);
/// By tensor, whether it is the weight of such a product.
std::vector<bool> linear_weights(const Program& program);

bool has_layers(const Program& program);
/// The module of each repeated layer, or nothing unless each has one of its own.
std::vector<std::string> layer_modules(const Program& program);
/// How many repeated layers each stage has.
std::vector<int> layers_by_stage(const Program& program);
/// By stage: its layers' modules, and the owners of its other parameters.
std::vector<std::vector<std::string>> contents_by_stage(const Program& program);

/// The types of a step, for the bulk of the parameters.
struct Precision {
  DType stored = DType::kFloat32;
  DType compute = DType::kFloat32;
  DType reduce = DType::kFloat32;
  std::optional<DType> master;
};

Precision precision_of(const Program& program);

/// An activation of the forward pass that collectives bring into another layout.
struct Move {
  TensorId tensor = kNoTensor;
  LayoutId to = kNoLayout;
};

/// In running order, with the first layout that each tensor is brought into.
std::vector<Move> moves_of(const Program& program);

/// The names of the activations that the forward pass sends over any of `dims`, by a collective of
/// one of these kinds, or of any. Single numbers, such as a loss, are left out.
std::vector<std::string> activations_sent(const Program& program, MeshDimSet dims,
                                          std::initializer_list<StepKind> kinds = {});

/// What torch.compile does where the plan is fused and has the role sequence.
inline constexpr std::string_view kCompiledSequence =
    "PyTorch may keep a gathered sequence for the backward pass, where the plan gathers it again "
    "as Transformer Engine does. That sends less than the plan, and takes more memory.";

/// Whether it routes tokens to experts.
bool routes_tokens(const Program& program);

/// For a target that leaves the training loop to its user: a sentence on what the plan wants of it.
/// Empty if it wants nothing special.
std::string loop_settings(const Program& program);

}  // namespace shardlens::emit
