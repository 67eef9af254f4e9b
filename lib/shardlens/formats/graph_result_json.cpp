#include "shardlens/formats/graph_result_json.hpp"

#include "shardlens/core/shard.hpp"
#include "shardlens/explain/graph/modules.hpp"
#include "shardlens/formats/compiler_advice_json.hpp"
#include "shardlens/formats/core_json.hpp"
#include "shardlens/formats/layout_json.hpp"
#include "shardlens/formats/time_json.hpp"
#include "shardlens/formats/training_result_json.hpp"

namespace shardlens {
namespace {

void write_tensor_facts(JsonWriter& json, const ModelTensor& tensor) {
  json.member("name", tensor.name).key("shape").array(tensor.shape);
  json.member("dtype", name_of(tensor.dtype));
}

void write_op_names(JsonWriter& json, const Model& model, std::span<const OpId> ops) {
  json.begin_array();
  for (const OpId op : ops) {
    json.begin_inline_object().member("op", model.ops[op].type);
    json.member("name", model.ops[op].name).end_object();
  }
  json.end_array();
}

/// A whole number, where 64 bits hold it.
void write_flops(JsonWriter& json, std::string_view key, double flops) {
  constexpr double kPastLargestSize = 0x1p63;
  flops < kPastLargestSize ? json.member(key, static_cast<Size>(flops)) : json.member(key, flops);
}

/// Each method writes members of the object that is open.
class GraphResultWriter {
 public:
  GraphResultWriter(JsonWriter& json, const GraphAccount& account, Notation notation)
      : json_(json),
        account_(account),
        program_(account.program),
        model_(program_.model),
        notation_(notation) {}

  void write_mesh_and_roles() {
    write_mesh(json_.key("mesh"), program_.mesh);
    json_.key("roles").begin_inline_object();
    for (const MeshDim dim : program_.mesh.dims()) {
      json_.key(cat(dim)).begin_array();
      for (const Role role : program_.roles.of(dim)) json_.value(name_of(role));
      json_.end_array();
    }
    json_.end_object();
  }

  void write_tensors(const std::optional<std::vector<TensorId>>& asked) {
    json_.key("tensors").begin_array();
    for (const TensorId id : asked ? *asked : reported_tensors()) {
      const ModelTensor& tensor = model_.tensors[id];
      write_tensor_facts(json_.begin_inline_object(), tensor);
      write_layout(id, program_.layout_of(id));
      json_.key("local_shape")
          .array(local_shape(tensor.shape, program_.layout_of(id), program_.mesh));
      json_.member("origin", name_of(account_.provenance.origin(id)));
      json_.member("role", name_of(tensor.role)).end_object();
    }
    json_.end_array();
  }

  void write_operators() {
    json_.key("operators").begin_array();
    for (const Instruction& instruction : program_.instructions) {
      if (instruction.kind != Instruction::Kind::kRun) continue;
      const ModelOp& op = model_.ops[instruction.op];
      json_.begin_inline_object().member("name", op.name).member("op", op.type);
      write_phase(instruction);
      write_place(op);
      write_copies("inputs", instruction.inputs);
      write_copies("outputs", instruction.outputs);
      write_flops(json_, "flops", program_.launches[instruction.how].flops);
      if (instruction.times != 1) json_.member("times", instruction.times);
      json_.end_object();
    }
    json_.end_array();
  }

  void write_collectives(bool explained) {
    json_.key("collectives").begin_array();
    for (const Collective& collective : program_.collectives) {
      json_.begin_inline_object();
      explained ? write_explained(collective) : write_facts(collective);
      json_.end_object();
    }
    json_.end_array();
  }

  void write_totals() {
    write_op_names(json_.key("unsupported"), model_, account_.unsupported);
    write_step_totals(json_.key("totals"), account_.estimate.totals, account_.estimate.time);
  }

  void write_warnings(bool worded) {
    json_.key("warnings").begin_array();
    for (const GraphWarning& warning : account_.warnings) {
      json_.begin_inline_object().member("code", warning.code);
      write_tensor_name("tensor", warning.tensor);
      if (worded) json_.member("message", warning.message);
      json_.end_object();
    }
    json_.end_array();
  }

  void write_answers(const GraphQuestions& questions) {
    if (!questions.why.empty() || !questions.why_ops.empty()) {
      json_.key("why").begin_array();
      for (const TensorId id : questions.why) write_why(id, questions.remedies);
      for (const OpId op : questions.why_ops) {
        json_.begin_object().member("operator", model_.ops[op].name);
        write_remedied(account_.wiring.collectives_around(op), questions.remedies);
        json_.end_object();
      }
      json_.end_array();
    }
    if (questions.by_module) write_modules();
    if (questions.why_memory && account_.estimate.memory) {
      write_holdings(json_.key("why_memory"), program_, *account_.estimate.memory);
    }
    if (questions.searched) {
      json_.key("searched").begin_inline_object().member("bytes", questions.searched->bytes);
      write_flops(json_, "flops", questions.searched->flops);
      json_.end_object();
    }
    if (questions.budgets.empty()) return;
    json_.key("budgets").begin_array();
    for (const Budget& budget : questions.budgets) {
      json_.begin_inline_object().member("name", budget.name).member("limit", budget.limit);
      json_.member("used", budget.used).member("holds", budget.holds()).end_object();
    }
    json_.end_array();
  }

 private:
  /// An importer's own tensors are left out, unless a collective names them.
  [[nodiscard]] std::vector<TensorId> reported_tensors() const {
    std::vector<TensorId> ids;
    for (TensorId id = 0; id < length(model_.tensors); ++id) {
      if (!model_.tensors[id].internal || !account_.wiring.collectives_on(id).empty()) {
        ids.push_back(id);
      }
    }
    return ids;
  }

  void write_tensor_name(std::string_view key, TensorId id) {
    id == kNoTensor ? json_.key(key).null() : json_.member(key, program_.name_of(id));
  }

  void write_layout(TensorId id, const DistAttr& dist) {
    write_dist_attr(json_, dist);
    write_sections(json_, model_.tensors[id].shape, dist, program_.mesh);
    write_notation(json_, notation_, model_.tensors[id].shape, dist, program_.mesh);
  }

  void write_phase(const Instruction& instruction) {
    json_.member("phase", name_of(instruction.phase));
    if (program_.devices_in({Role::kPipeline}) > 1) json_.member("stage", instruction.stage);
  }

  void write_place(const ModelOp& op) {
    if (!op.module.empty()) json_.member("module", op.module);
    if (!op.source.empty()) json_.member("source", op.source);
  }

  void write_copies(std::string_view key, std::span<const CopyId> copies) {
    json_.key(key).begin_array();
    for (const CopyId copy : copies) {
      if (copy == kNoCopy) {
        json_.null();
        continue;
      }
      const auto [id, layout] = program_.copies[copy];
      json_.begin_object().member("name", program_.name_of(id));
      write_layout(id, program_.layouts[layout]);
      json_.end_object();
    }
    json_.end_array();
  }

  void write_facts(const Collective& collective) {
    const Instruction& instruction = program_.instruction_of(collective);
    json_.member("kind", name_of(collective.kind));
    write_mesh_dims(json_.key("mesh_dims"), collective.mesh_dims);
    json_.member("tensor", program_.name_of(collective.tensor)).key("consumer");
    collective.consumer == kNoOp ? json_.null() : json_.value(model_.ops[collective.consumer].name);
    write_phase(instruction);
    json_.member("bytes", program_.bytes_in_step(collective));
    if (instruction.times != 1) json_.member("times", instruction.times);
  }

  void write_explained(const Collective& collective) {
    write_facts(collective);
    const Cause cause = account_.cause(collective);
    json_.member("reason", cause.reason);
    write_place(model_.ops[program_.instruction_of(collective).op]);
    const auto write_side = [&](std::string_view key, LayoutId layout, TensorId like) {
      json_.key(key).begin_object();
      write_layout(collective.tensor, program_.layouts[layout]);
      write_tensor_name("annotation",
                        account_.provenance.annotation_of(like, collective.mesh_dims[0]));
      json_.end_object();
    };
    write_side("from", collective.from, cause.held_like);
    write_side("to", collective.to, cause.wanted_like);
  }

  void write_remedied(const std::vector<int>& collectives, const Remedies& remedies) {
    json_.key("collectives").begin_array();
    for (const int index : collectives) {
      json_.begin_inline_object();
      write_explained(program_.collectives[index]);
      if (const auto found = remedies.find(index); found != remedies.end()) {
        const Remedy& remedy = found->second;
        json_.key("remedy").begin_object().member("tensor", program_.name_of(remedy.tensor));
        write_layout(remedy.tensor, remedy.layout);
        json_.member("saved_bytes", remedy.saved_bytes).end_object();
      }
      json_.end_object();
    }
    json_.end_array();
  }

  void write_why(TensorId id, const Remedies& remedies) {
    json_.begin_object().member("tensor", program_.name_of(id)).key("chains").begin_array();
    for (const MeshDim dim : program_.mesh.dims()) {
      json_.begin_object().member("mesh_dim", dim.index()).key("tensors").begin_array();
      for (const TensorId link : account_.provenance.chain_of(id, dim)) {
        json_.value(program_.name_of(link));
      }
      json_.end_array().end_object();
    }
    json_.end_array();
    write_remedied(account_.wiring.collectives_on(id), remedies);
    json_.end_object();
  }

  void write_modules() {
    json_.key("modules").begin_array();
    for (const ModuleShare& share : shares_by_module(program_)) {
      json_.begin_inline_object().member("module", share.path).member("bytes", share.bytes);
      json_.member("collectives", share.collectives);
      write_flops(json_, "flops", share.flops);
      json_.member("parameter_bytes", share.parameter_bytes).end_object();
    }
    json_.end_array();
  }

  JsonWriter& json_;
  const GraphAccount& account_;
  const Program& program_;
  const Model& model_;
  Notation notation_;
};

}  // namespace

void write_step_totals(JsonWriter& json, const Totals& totals,
                       const std::optional<StepTime>& time) {
  json.begin_object().member("bytes", totals.bytes);
  json.member("parameter_bytes", totals.parameter_bytes);
  json.member("gradient_bytes", totals.gradient_bytes);
  json.member("peak_activation_bytes", totals.peak_activation_bytes);
  json.member("peak_gathered_bytes", totals.peak_gathered_bytes);
  if (totals.peak_bytes) json.member("peak_bytes", *totals.peak_bytes);
  if (time) write_time_totals(json, *time);
  json.member("parameters", totals.parameters);
  write_flops(json, "model_flops", totals.model_flops);
  write_flops(json, "flops", totals.flops);
  json.key("by_mesh_dims").begin_array();
  for (const Traffic& traffic : totals.traffic) {
    write_mesh_dims(json.begin_inline_object().key("mesh_dims"), MeshDims(traffic.mesh_dims));
    json.member("collectives", traffic.collectives).member("bytes", traffic.bytes).end_object();
  }
  json.end_array().end_object();
}

void write_graph_result(JsonWriter& json, const GraphAccount& account,
                        const GraphQuestions& questions, Notation notation) {
  GraphResultWriter writer(json.begin_object(), account, notation);
  writer.write_mesh_and_roles();
  writer.write_tensors(questions.tensors);
  writer.write_operators();
  writer.write_collectives(true);
  writer.write_totals();
  if (account.estimate.memory)
    write_training_members(json, account.program, *account.estimate.memory);
  if (const auto& time = account.estimate.time) {
    write_step_time(json.key("time"), account.program, *time);
  }
  writer.write_warnings(true);
  writer.write_answers(questions);
  write_compiler_advice(json, account.program, questions);
  json.end_object();
}

void write_graph_golden(JsonWriter& json, const GraphAccount& account) {
  GraphResultWriter writer(json, account, Notation::kDimsMapping);
  writer.write_mesh_and_roles();
  writer.write_collectives(false);
  writer.write_totals();
  writer.write_warnings(false);
}

void write_graph_traffic(JsonWriter& json, const GraphAccount& account) {
  GraphResultWriter writer(json.begin_object(), account, Notation::kDimsMapping);
  writer.write_mesh_and_roles();
  writer.write_collectives(true);
  writer.write_totals();
  json.end_object();
}

void write_model_listing(JsonWriter& json, const Model& model) {
  json.begin_object().key("tensors").begin_array();
  for (const ModelSource& source : list_sources(model)) {
    const ModelTensor& tensor = model.tensors[source.tensor];
    write_tensor_facts(json.begin_inline_object(), tensor);
    write_op_names(json.member("role", name_of(tensor.role)).key("consumers"), model,
                   source.consumers);
    json.end_object();
  }
  json.end_array().key("outputs").begin_array();
  for (const TensorId id : model.outputs) json.value(model.tensors[id].name);
  json.end_array().end_object();
}

}  // namespace shardlens
