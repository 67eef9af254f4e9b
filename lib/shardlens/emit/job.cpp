#include "shardlens/emit/job.hpp"

#include <algorithm>

#include "shardlens/core/error.hpp"
#include "shardlens/step/batch.hpp"

namespace shardlens::emit {
namespace {

TrainOptions training_of(const Program& program, std::string_view trainer) {
  if (program.model.train) return *program.model.train;
  refuse(ErrorCode::kInvalidRequest, {}, trainer, "'s settings are those of a training step. Add ",
         "--train, or \"train\" to the plan.");
}

/// Routers and tables of positions stay whole in these trainers too, and are a small share.
std::vector<std::string> matrices_left_whole(const Program& program, MeshDimSet dims) {
  constexpr double kSmallShare = 0.02;
  std::vector<std::string> names;
  double all = 0;
  double whole = 0;
  for (const TensorId id : parameters_of(program)) {
    const Shape& shape = program.model.tensors[id].shape;
    if (shape.size() < 2) continue;
    all += static_cast<double>(element_count(shape));
    if ((dims - program.layout_of(id).split_dims()).empty()) continue;
    whole += static_cast<double>(element_count(shape));
    names.push_back(program.name_of(id));
  }
  return whole > kSmallShare * all ? names : std::vector<std::string>();
}

}  // namespace

Job::Job(const Program& planned, std::string_view trainer_name)
    : program(planned),
      trainer(trainer_name),
      train(training_of(planned, trainer_name)),
      types(precision_of(planned)),
      pipeline(dims_in(planned, {Role::kPipeline})),
      tensor(dims_in(planned, {Role::kTensor})),
      context(dims_in(planned, {Role::kContext})),
      batch(dims_in(planned, {Role::kData, Role::kFsdp, Role::kExpert}) - context - tensor),
      sharded(dims_in(planned, {Role::kFsdp}) & batch),
      splits_sequence(!dims_in(planned, {Role::kSequence}).empty()) {
  const std::optional<Size> tokens = sequence_length(program.model, program.roles);
  if (!tokens) {
    refuse(ErrorCode::kUnsupported, {}, trainer, " trains language models, and this model's first ",
           "input is no matrix of tokens. Use --emit torch.");
  }
  sequence = *tokens;
  for (const MeshDim dim : program.mesh.dims() - program.roles.dims()) {
    if (program.mesh.size(dim) == 1) continue;
    refuse(ErrorCode::kUnsupported, {}, trainer, " needs a role for each mesh dim, and ",
           program.mesh.label(dim), " has none. Give it one under \"roles\".");
  }
  const Size together = batch_size(program.model, program.roles);
  if (together % size(batch) != 0) {
    refuse(ErrorCode::kUnsupported, {}, trainer, " needs the ", size(batch), " replicas to divide ",
           "the ", together, " sequences of a micro-batch. Change the batch.");
  }
  micro_batch = together / size(batch);
  global_batch = checked_mul(together, train.micro_batches);
  if (!routes_tokens(program)) return;
  for (const TensorId id : parameters_of(program)) {
    const DistAttr& layout = program.layout_of(id);
    if (layout.dims_mapping.size() != 3) continue;
    has_experts = true;
    experts = layout.dims_mapping[0].as_set() & dims_in(program, {Role::kExpert, Role::kTensor});
    within_experts = (layout.split_dims() & tensor) - experts;
    return;
  }
}

bool Job::overlaps(Role role) const {
  return std::find(train.overlap.begin(), train.overlap.end(), role) != train.overlap.end();
}

ContextMethod Job::context_method() const {
  const auto uses = [&](StepKind kind) {
    return !activations_sent(program, context, {kind}).empty();
  };
  if (uses(StepKind::kCollectivePermute)) return ContextMethod::kRing;
  return uses(StepKind::kAllGather) ? ContextMethod::kGather : ContextMethod::kByHeads;
}

bool Job::is_in_order(std::initializer_list<MeshDimSet> groups) const {
  std::vector<MeshDim> dims;
  for (const MeshDimSet group : groups) {
    for (const MeshDim dim : group) dims.push_back(dim);
  }
  return std::is_sorted(dims.begin(), dims.end());
}

void Job::compare_order(Script& script, std::initializer_list<MeshDimSet> groups,
                        std::string_view order) const {
  if (!is_in_order(groups)) {
    script.differs(trainer, " orders its devices as ", order, ", outermost first, so other groups ",
                   "share a node than in the plan. Plan in that order to see what it costs.");
  }
  if (is_renumbered(program.mesh)) {
    script.differs(trainer, " takes its ranks in order, and not the mesh's process_ids.");
  }
}

void Job::compare_layouts(Script& script) const {
  if (const auto whole = matrices_left_whole(program, tensor); !whole.empty()) {
    script.differs(trainer, " splits every large matrix over ", label_of(program, tensor),
                   ", and the plan leaves whole ", some_of(whole), '.');
  }
  if (const auto whole = matrices_left_whole(program, sharded); !whole.empty()) {
    script.differs(trainer, " stores every parameter in shards, and the plan leaves whole ",
                   some_of(whole), '.');
  }
  const MeshDimSet dense = tensor - experts;
  std::vector<std::string> moved =
      splits_sequence
          ? activations_sent(program, dense, {StepKind::kAllToAll})
          : activations_sent(program, dense,
                             {StepKind::kAllToAll, StepKind::kAllGather, StepKind::kReduceScatter});
  const std::vector<std::string> across = activations_sent(program, batch - experts);
  moved.insert(moved.end(), across.begin(), across.end());
  for (const Collective& collective : program.collectives) {
    if (collective.breaks) moved.push_back(program.name_of(collective.tensor));
  }
  if (!moved.empty()) {
    script.differs(trainer, " has its own layouts for activations, and does not move ",
                   some_of(moved), " as the plan does.");
  }
  if (!experts.empty() && activations_sent(program, experts, {StepKind::kAllToAll}).empty()) {
    script.differs(trainer, " sends tokens to their experts by all-to-all, and the plan does not.");
  }
  std::vector<std::string> frozen;
  for (const TensorId id : parameters_of(program)) {
    if (program.model.tensors[id].requires_grad == false) frozen.push_back(program.name_of(id));
  }
  if (!frozen.empty()) {
    script.differs("These settings train every parameter; the plan freezes ", some_of(frozen), '.');
  }
}

void Job::require_sequence_to_divide(MeshDimSet dims, Size times) const {
  const Size pieces = size(dims) * times;
  if (sequence % pieces == 0) return;
  refuse(ErrorCode::kUnsupported, {}, trainer, " cuts a sequence into ", pieces, " equal pieces ",
         "here, and this one has ", sequence, " tokens. Make it ",
         ceil_div(sequence, pieces) * pieces, '.');
}

}  // namespace shardlens::emit
