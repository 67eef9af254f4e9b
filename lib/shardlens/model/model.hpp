#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "shardlens/core/call.hpp"
#include "shardlens/model/role.hpp"
#include "shardlens/model/train_options.hpp"

namespace shardlens {

struct Machine;

/// An index into a model's tensors.
using TensorId = int;

/// In an operator's inputs or outputs: an optional tensor that is absent.
inline constexpr TensorId kNoTensor = -1;

/// An index into a model's operators.
using OpId = int;

inline constexpr OpId kNoOp = -1;

/// An input or output of an operator of a model.
struct Port {
  OpId op = kNoOp;
  Slot slot;

  bool operator==(const Port&) const = default;
};

enum class TensorRole : std::uint8_t {
  kInput,
  kParameter,
  kConstant,  ///< Every device can make it, so it takes any layout for free.
  kActivation,
};

/// Which part of a training step an operator belongs to.
enum class Phase : std::uint8_t { kForward, kRecompute, kBackward, kOptimizer };

inline std::string_view name_of(Phase phase) {
  constexpr std::array<std::string_view, 4> kNames{"forward", "recompute", "backward", "optimizer"};
  return kNames[static_cast<std::size_t>(phase)];
}

/// In an operator: it is in none of the repeated layers.
inline constexpr int kNoLayer = -1;

/// What a tensor is for, where a training step has added it.
enum class StepPart : std::uint8_t {
  kModel,
  kWorkingCopy,          ///< A parameter in the type that the step computes in.
  kScatteredGradient,    ///< It is made in FSDP's buffer, and reduce-scattered from there.
  kAccumulatedGradient,  ///< Micro-batches add up in it, and it is reduced once a step.
  kWidenedGradient,      ///< A gradient in the type of the optimiser's state.
  kOptimizerState,
  kUpdated,  ///< The optimiser writes it over the old value.
};

struct ModelTensor {
  std::string name;
  Shape shape;
  DType dtype = DType::kFloat32;
  TensorRole role = TensorRole::kActivation;
  /// The layout that the model file itself gives it.
  std::optional<DistAttr> pinned;
  /// An importer made it, in turning one of the file's operators into several of ours.
  bool internal = false;
  /// Whether the backward pass is to find its gradient. Unless this says otherwise, it does for
  /// floating parameters and for the first input.
  std::optional<bool> requires_grad = std::nullopt;
  /// The mesh dims on which `pinned` says nothing. The planner may add them as minor splits of any
  /// dim but `closed_dims`.
  MeshDimSet open_mesh_dims;
  Axes closed_dims;
  /// The tensor whose gradient it is, or is a term of.
  TensorId gradient_of = kNoTensor;
  /// It is to have the splits of that tensor, as a parameter's gradient or its optimiser state is,
  /// and to be split further over `spread_over`.
  TensorId laid_out_like = kNoTensor;
  MeshDimSet spread_over;
  /// How many elements share a byte as it is stored: 2 for int4, whose `dtype` is then int8.
  int packed = 1;
  /// A module's style made its pin, which is meant as it stands on the mesh dims that are not open.
  bool styled = false;
  /// The weights that it holds side by side, which a packed style splits each on its own.
  Sections side_by_side;
  StepPart part = StepPart::kModel;
  /// The parameter of another pipeline stage that it is a copy of.
  TensorId tied_to = kNoTensor;
};

struct ModelOp {
  /// The model's own name for it, or one made from its first output.
  std::string name;
  /// The registered operator, or null if there is no rule: it then runs replicated.
  const Signature* signature = nullptr;
  /// What the model file calls the operator.
  std::string type;
  /// One per spread input of the signature; likewise outputs, though the last may be left off.
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;
  Attributes attributes;
  /// The forward operator that this one is the gradient of, or recomputes. The two are split alike.
  OpId forward = kNoOp;
  /// The dotted path of the module that it belongs to, and `file.py:12`, where the file has them.
  std::string module;
  std::string source;
  /// How often it runs in one step: the trips of the loops around it.
  Size times = 1;
  Phase phase = Phase::kForward;
  /// Which of the model's repeated layers it is in, from 0.
  int layer = kNoLayer;
  /// Which stage of a pipeline runs it, from 0.
  int stage = 0;
};

/// How a model is split over a `tensor` mesh dim when no plan gives styles.
struct UsualStyles {
  /// Patterns, and the names of their styles.
  std::vector<std::pair<std::string, std::string>> styles;
  Size heads = 0;
  Size key_value_heads = 0;
};

/// A model with every shape known, and its operators in an order in which they can run.
struct Model {
  std::vector<ModelTensor> tensors;
  std::vector<ModelOp> ops;
  std::vector<TensorId> outputs;
  std::optional<Mesh> mesh;
  /// Those that the user gave. The planner works out the rest from the pins.
  Roles roles;
  /// A layout for the gradient of each of these tensors.
  std::map<TensorId, DistAttr> gradient_pins;
  /// What the importer left out or assumed, in whole sentences.
  std::vector<std::string> import_warnings;
  /// Its compiler has yet to lay it out, and takes constraints that say how.
  bool takes_constraints = false;
  UsualStyles usual_styles;
  /// It can be made for any batch, and was given none.
  bool takes_any_batch = false;
  /// Makes it a whole training step.
  std::optional<TrainOptions> train;
  /// FSDP in a pipeline, as PyTorch runs it: a stage's gradients are added up whole and scattered
  /// once a step, and its parameters stay gathered after each backward pass.
  bool keeps_stages_whole = false;
  /// What it runs on, or null.
  std::shared_ptr<const Machine> machine;
};

/// What a plan says about run-time sizes. Importers need it to work out shapes.
struct SizeBindings {
  /// By the name of a dynamic dim.
  std::map<std::string, Size, std::less<>> sizes;
  /// By the name of an input.
  std::map<std::string, Shape, std::less<>> shapes;
  /// The sequences of one step, and their length, for a model that leaves them open.
  std::optional<Size> batch;
  std::optional<Size> sequence;
};

}  // namespace shardlens
