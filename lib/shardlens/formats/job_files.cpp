#include "shardlens/formats/job_files.hpp"

#include <algorithm>

#include "shardlens/formats/core_json.hpp"
#include "shardlens/formats/machine_json.hpp"
#include "shardlens/formats/plan_json.hpp"
#include "shardlens/formats/train_json.hpp"
#include "shardlens/json/files.hpp"
#include "shardlens/step/batch.hpp"
#include "shardlens/tune/slots.hpp"

namespace shardlens {
namespace {

bool is_among(std::string_view key, std::span<const std::string_view> keys) {
  return std::find(keys.begin(), keys.end(), key) != keys.end();
}

void write_setup_roles(JsonWriter& json, const Setup& setup) {
  json.key("roles").begin_inline_object();
  for (const MeshDim dim : setup.roles.dims()) {
    const std::vector<std::string>& names = setup.mesh.dim_names();
    json.key(names.empty() ? cat(dim.index()) : names[dim.index()]);
    const SmallVector<Role, 2> roles = setup.roles.of(dim);
    if (roles.size() > 1) json.begin_array();
    for (const Role role : roles) json.value(name_of(role));
    if (roles.size() > 1) json.end_array();
  }
  json.end_object();
}

/// Roles with no mesh name its dims, and leave their sizes open.
std::vector<MeshSlot> slots_named_by(JsonValue roles) {
  if (!roles.is_object() || roles.members().empty()) {
    roles.refuse_type(R"(an object such as {"dp": "fsdp", "tp": "tensor"})");
  }
  Shape ones;
  std::vector<std::string> names;
  for (const JsonValue member : roles.members()) {
    ones.push_back(1);
    names.emplace_back(member.key());
  }
  const Mesh mesh = roles.blame([&] { return Mesh(ones, names); });
  std::vector<MeshSlot> slots = slots_of(mesh, read_roles(roles, mesh));
  for (MeshSlot& slot : slots) slot.size.reset();
  return slots;
}

}  // namespace

JobTerms JobTerms::changed(const JobChange& change) const {
  JobTerms terms = *this;
  switch (change.kind) {
    case JobChange::Kind::kDevices: terms.devices = change.size; break;
    case JobChange::Kind::kMachine: terms.flags.machine = change.machine; break;
    case JobChange::Kind::kFused: terms.fused = true; break;
    case JobChange::Kind::kFreeOptions: terms.frees_options = true; break;
    case JobChange::Kind::kSequence: terms.flags.sequence = change.size; break;
  }
  return terms;
}

PlannedJob::PlannedJob(const std::string& path, const std::optional<std::string>& plan_path,
                       JobTerms terms)
    : file_(std::make_shared<ModelFile>(path)), terms_(std::move(terms)) {
  if (file_->is_plan()) {
    if (plan_path) {
      throw file_->document().locate(
          Error(ErrorCode::kInvalidRequest, {"model"},
                "This is a plan, so it cannot be given another. Pass the model that it names."));
    }
    plan_ = std::make_shared<JsonFile>(path);
    file_ = std::make_shared<ModelFile>(
        plan_->read([&](JsonValue plan) { return path_named_by(plan, path); }));
  } else if (plan_path) {
    plan_ = std::make_shared<JsonFile>(*plan_path);
  }
  try {
    read_job();
  } catch (const LocatedError&) {
    throw;
  } catch (const Error& error) {
    const bool is_about_flag = terms_.flags.mesh && error.code() == ErrorCode::kInvalidMesh;
    if (is_about_flag) refuse(error.code(), {}, error.message());
    if (plan_ && !error.path().empty()) throw plan_->locate(error);
    throw in_file(error, display_name(path));
  }
}

PlannedJob::PlannedJob(const PlannedJob& other, JobTerms terms)
    : file_(other.file_), plan_(other.plan_), terms_(std::move(terms)) {
  const bool imports_alike =
      terms_.fused == other.terms_.fused && terms_.flags.sequence == other.terms_.flags.sequence;
  if (imports_alike) imported_ = other.imported_;
  read_job();
}

std::optional<JsonValue> PlannedJob::planned(std::string_view key) const {
  return plan_ ? plan_->root().find(key) : std::nullopt;
}

std::optional<JsonValue> PlannedJob::field(std::string_view key) const {
  const std::optional<JsonValue> value = planned(key);
  if (value || !file_->is_native() || !file_->document().root().is_object()) return value;
  return file_->document().root().find(key);
}

void PlannedJob::read_job() {
  if (plan_) allow_plan_keys(plan_->root(), {"model"});
  PlanFlags& flags = terms_.flags;
  if (!flags.machine && !field("machine")) {
    flags.machine = kUsualMachine;
    assumptions_.push_back(cat("No --machine was given, so it is ", kUsualMachine, '.'));
  }
  if (flags.machine) load_machine(*flags.machine);
  if (flags.machine && flags.machine->ends_with(".json")) {
    machine_file_ = std::make_shared<JsonFile>(*flags.machine);
  }
  job_.devices = terms_.devices;
  read_train();
  std::optional<Mesh> given;
  if (const auto mesh = planned("mesh")) given = read_mesh(*mesh);
  if (flags.mesh) given = mesh_of_flag(*flags.mesh);
  if (given && given->device_count() == job_.devices) whole_mesh_ = given;
  Model model = load_outline(given);
  if (model.takes_any_batch) {
    flags.batch = job_.devices;
    assumptions_.emplace_back("No --batch was given, so there is one sequence for each device.");
    model = load_outline(given);
  }
  job_.batch = batch_size(model, model.roles);
  job_.machine = *model.machine;
  job_.outline = outline_of(model);
  job_.has_pins = field("shard") || std::any_of(model.tensors.begin(), model.tensors.end(),
                                                [](const ModelTensor& tensor) {
                                                  return tensor.pinned && !tensor.styled;
                                                });
  choose_slots(model, given);
  // What is wrong under every plan is said once, and now.
  build_step(model, {});
  check_batch_can_be_cut(std::move(model));
  job_.model_under = [this](const Setup& setup) {
    std::string plan;
    JsonWriter json(plan, JsonLayout::kCompact);
    write_plan(json, setup);
    return load(plan);
  };
}

void PlannedJob::read_train() {
  const std::optional<JsonValue> train = field("train");
  if (train) job_.train = read_train_options(*train).value_or(TrainOptions());
  job_.train.fused = job_.train.fused || terms_.fused;
  if (!train || !train->is_object() || terms_.frees_options) return;
  job_.open = {.micro_batches = !train->find("micro_batches"),
               .virtual_stages = !train->find("virtual_stages"),
               .recompute = !train->find("recompute"),
               .shard_optimizer = !train->find("shard_optimizer"),
               .regather = !train->find("regather")};
}

/// The model in one piece, on as much of a mesh as is known.
Model PlannedJob::load_outline(const std::optional<Mesh>& mesh) {
  TrainOptions train = job_.train;
  train.micro_batches = train.virtual_stages = 1;
  std::string plan;
  JsonWriter json(plan, JsonLayout::kCompact);
  json.begin_object();
  const std::optional<JsonValue> own_mesh = planned("mesh");
  if (own_mesh) json.member("mesh", *own_mesh);
  if (const auto roles = planned("roles"); roles && mesh) json.member("roles", *roles);
  const bool styles_apply = whole_mesh_ || field("shard");
  write_terms(json, train, std::array<std::string_view, 1>{styles_apply ? "" : "modules"});
  json.end_object();
  const JsonDocument document(plan);
  return file_
      ->read(document.root(), {.mesh = terms_.flags.mesh}, UnfixedSizes::kRefuse, &imported_)
      .model;
}

void PlannedJob::choose_slots(const Model& model, const std::optional<Mesh>& given) {
  std::vector<MeshSlot>& slots = job_.slots;
  const std::optional<JsonValue> roles = planned("roles");
  if (given && !whole_mesh_) {
    const Size count = given->device_count();
    const bool can_grow = !job_.has_pins && !given->dim_names().empty();
    if (!can_grow || job_.devices % count != 0) {
      refuse(ErrorCode::kInvalidMesh, {"mesh"}, "Mesh ", *given, " has ", counted(count, "device"),
             ", but --devices is ", job_.devices, ". ",
             can_grow ? cat("Give a multiple of ", count, '.')
             : job_.has_pins
                 ? "Layouts are pinned on that mesh, so the two must agree."
                 : "Make the two agree, or name the mesh dims so that more can be added.");
    }
  }
  job_.keeps_order = whole_mesh_ || job_.has_pins;
  if (given || job_.has_pins) {
    slots = slots_of(model.mesh.value(), model.roles);
    for (MeshSlot& slot : slots) {
      if (!given) slot.size.reset();
      const bool role_is_by_name = !roles && !job_.has_pins;
      slot.may_split_sequence =
          role_is_by_name && slot.roles == decltype(slot.roles){Role::kTensor};
    }
    if (!job_.has_pins) give_customary_roles(slots);
    if (!job_.keeps_order) add_missing_slots(slots, job_.outline);
  } else {
    slots = roles ? slots_named_by(*roles) : customary_slots(job_.outline);
  }
  for (MeshSlot& slot : slots) {
    slot.kept = slot.kept || (field("modules") && slot.roles.contains(Role::kTensor));
  }
}

void PlannedJob::check_batch_can_be_cut(Model model) {
  if (!job_.open.micro_batches || job_.has_pins) return;
  model.mesh.reset();
  try {
    cut_into_micro_batches(model, job_.batch);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kUnsupported) throw;
    job_.open.micro_batches = false;
    job_.train.micro_batches = 1;
    assumptions_.emplace_back("The model's batch cannot be cut, so no plan has micro-batches.");
  }
}

void PlannedJob::write_plan(JsonWriter& json, const Setup& setup) const {
  write_mesh(json.begin_object().key("mesh"), whole_mesh_.value_or(setup.mesh));
  write_setup_roles(json, setup);
  write_terms(json, setup.train, {});
  json.end_object();
}

void PlannedJob::write_terms(JsonWriter& json, const TrainOptions& train,
                             std::span<const std::string_view> skipped) const {
  const PlanFlags& flags = terms_.flags;
  std::vector<std::string_view> replaced{"mesh", "roles", "train", "model"};
  for (const auto& [key, size] :
       {std::pair{"batch", flags.batch}, std::pair{"sequence", flags.sequence}}) {
    if (!size) continue;
    json.member(std::string_view(key), *size);
    replaced.emplace_back(key);
  }
  if (flags.machine) {
    replaced.emplace_back("machine");
    machine_file_ ? json.member("machine", machine_file_->root())
                  : json.member("machine", std::string_view(*flags.machine));
  }
  write_train(json.key("train"), train);
  if (!plan_) return;
  for (const JsonValue member : plan_->root().members()) {
    if (is_among(member.key(), replaced) || is_among(member.key(), skipped)) continue;
    if (member.key() != "sizes" || !member.is_object()) {
      json.member(member.key(), member);
      continue;
    }
    json.key("sizes").begin_inline_object();
    for (const JsonValue size : member.members()) {
      const bool is_flag =
          (size.key() == "batch" && flags.batch) || (size.key() == "sequence" && flags.sequence);
      if (!is_flag) json.member(size.key(), size);
    }
    json.end_object();
  }
}

void PlannedJob::write_train(JsonWriter& json, const TrainOptions& train) const {
  std::vector<std::string_view> decided{"micro_batches", "virtual_stages", "recompute",
                                        "shard_optimizer", "regather"};
  json.begin_object().member("micro_batches", train.micro_batches);
  json.member("virtual_stages", train.virtual_stages).member("recompute", name_of(train.recompute));
  json.member("shard_optimizer", train.shard_optimizer).member("regather", train.regather);
  if (terms_.fused) {
    json.member("fused", true);
    decided.emplace_back("fused");
  }
  if (const auto given = field("train"); given && given->is_object()) {
    for (const JsonValue member : given->members()) {
      if (!is_among(member.key(), decided)) json.member(member.key(), member);
    }
  }
  json.end_object();
}

Model PlannedJob::load(const std::string& plan) const {
  const JsonDocument document(plan);
  return file_->read(document.root(), {}, UnfixedSizes::kRefuse, &imported_).model;
}

}  // namespace shardlens
