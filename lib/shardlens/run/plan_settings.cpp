#include "shardlens/run/plan_settings.hpp"

#include <map>

#include "shardlens/formats/machine_json.hpp"
#include "shardlens/formats/train_json.hpp"
#include "shardlens/model/plan.hpp"

namespace shardlens {
namespace {

/// `train.recompute` and so on, for each value inside.
void list_by_path(PlanSettings::List& settings, const std::string& path, JsonValue value) {
  if (value.is_object()) {
    for (const JsonValue member : value.members()) {
      list_by_path(settings, cat(path, '.', member.key()), member);
    }
    return;
  }
  std::string text;
  if (value.is_text()) {
    text = value.text();
  } else {
    JsonWriter(text, JsonLayout::kCompact).value(value);
  }
  settings.emplace_back(path, trim(text));
}

/// The fields of something that a plan's file has under `key`.
template <typename Fields>
PlanSettings::List fields_of(const std::string& key, const Fields& fields,
                             void (*write)(JsonWriter&, const Fields&)) {
  std::string text;
  JsonWriter json(text, JsonLayout::kCompact);
  write(json, fields);
  PlanSettings::List settings;
  list_by_path(settings, key, JsonDocument(text).root());
  return settings;
}

void add_changes(std::vector<SettingChange>& changes, const PlanSettings::List& before,
                 const PlanSettings::List& after) {
  std::map<std::string, std::string> unmatched(before.begin(), before.end());
  for (const auto& [name, value] : after) {
    const auto old = unmatched.extract(name);
    if (old.empty() || old.mapped() != value) {
      changes.push_back({{name}, old.empty() ? "" : old.mapped(), value});
    }
  }
  for (const auto& [name, value] : before) {
    if (unmatched.contains(name)) changes.push_back({{name}, value, ""});
  }
}

}  // namespace

PlanSettings::PlanSettings(const LoadedModel& loaded, Notation notation) {
  const Model& model = loaded.model;
  const std::string_view passes = loaded.options.backward ? "forward and backward" : "forward";
  step_.emplace_back("step", model.train ? "training" : passes);
  if (model.train) training_ = fields_of("train", *model.train, write_train_options);
  if (model.machine) {
    machine_name_ = model.machine->name;
    step_.emplace_back("machine", machine_name_);
    machine_ = fields_of("machine", *model.machine, write_machine);
  }
  LayoutWriter writer(notation);
  const Mesh mesh = model.mesh.value_or(Mesh());
  for (const ModelTensor& tensor : model.tensors) {
    if (tensor.role == TensorRole::kInput) {
      by_tensor_.emplace_back(cat("shape of ", tensor.name), cat(tensor.shape));
    }
    if (tensor.pinned) {
      by_tensor_.emplace_back(tensor.name, writer.words(tensor.shape, *tensor.pinned, mesh));
    }
    if (tensor.requires_grad) {
      by_tensor_.emplace_back(cat("requires_grad of ", tensor.name),
                              *tensor.requires_grad ? "true" : "false");
    }
  }
  for (const auto& [id, dist] : model.gradient_pins) {
    const ModelTensor& tensor = model.tensors[id];
    by_tensor_.emplace_back(cat(tensor.name, kGradientSuffix),
                            writer.words(tensor.shape, dist, mesh));
  }
}

void PlanSettings::take_mesh_and_roles(const Program& program) {
  mesh_and_roles_ = {{"mesh", cat(program.mesh)}};
  for (const MeshDim dim : program.roles.dims()) {
    std::vector<std::string_view> names;
    for (const Role role : program.roles.of(dim)) names.push_back(name_of(role));
    mesh_and_roles_.emplace_back(cat("role of ", program.mesh.label(dim)), join(names));
  }
}

std::vector<SettingChange> PlanSettings::changes_from(const PlanSettings& before) const {
  std::vector<SettingChange> changes;
  add_changes(changes, before.mesh_and_roles_, mesh_and_roles_);
  add_changes(changes, before.step_, step_);
  if (before.trains() && trains()) add_changes(changes, before.training_, training_);
  // Another machine's name says all that its figures would.
  if (before.machine_name_ == machine_name_) add_changes(changes, before.machine_, machine_);
  std::vector<SettingChange> by_tensor;
  add_changes(by_tensor, before.by_tensor_, by_tensor_);
  for (SettingChange& each : folded_by_layer(std::move(by_tensor))) {
    changes.push_back(std::move(each));
  }
  return changes;
}

}  // namespace shardlens
