#include "shardlens/formats/plan_stack.hpp"

#include <algorithm>

#include "shardlens/formats/core_json.hpp"
#include "shardlens/formats/machine_json.hpp"
#include "shardlens/formats/plan_json.hpp"
#include "shardlens/formats/request_flags.hpp"
#include "shardlens/formats/train_json.hpp"
#include "shardlens/formats/usual_styles.hpp"
#include "shardlens/model/mesh_roles.hpp"
#include "shardlens/step/batch.hpp"

namespace shardlens {
namespace {

/// It is located already, so that no file takes the blame.
template <typename... Parts>
[[noreturn]] void refuse_plan_flag(ErrorCode code, const Parts&... parts) {
  throw LocatedError(Error(code, {}, cat(parts...)));
}

/// A size that the model has no use for would otherwise be answered for as if it had been taken.
void check_inputs_have(const Model& model, const char* field, std::optional<Size> size) {
  if (!size) return;
  const ModelTensor* first = nullptr;
  for (const ModelTensor& tensor : model.tensors) {
    if (tensor.role != TensorRole::kInput) continue;
    if (std::find(tensor.shape.begin(), tensor.shape.end(), *size) != tensor.shape.end()) return;
    if (first == nullptr) first = &tensor;
  }
  refuse(ErrorCode::kInvalidShape, {field}, "The model does not leave its ", field,
         " open, so it cannot be made ", *size,
         first == nullptr ? "" : cat(": ", in_quotes(first->name), " has shape ", first->shape),
         ". Export it with a dynamic dim or, in a graph, write that size as \"", field, "\".");
}

bool pins_split_a_parameter(const Model& model, MeshDim dim) {
  return std::any_of(model.tensors.begin(), model.tensors.end(), [&](const ModelTensor& tensor) {
    return tensor.role == TensorRole::kParameter && tensor.pinned &&
           tensor.pinned->split_dims().contains(dim);
  });
}

void give_customary_roles(Model& model, const Mesh& mesh) {
  if (mesh.dim_names().empty()) return;
  for (const MeshDim dim : mesh.dims() - model.roles.dims()) {
    const std::optional<Role> role = customary_role(mesh.dim_names()[dim.index()]);
    if (!role) continue;
    model.roles.add(dim, *role);
    try {
      validate_roles(model.roles, dim, mesh);
    } catch (const Error& error) {
      refuse_plan_flag(error.code(), "--mesh: ", error.message());
    }
  }
}

/// FSDP plans call their mesh dim `dp` too, and there the pins say what it is.
void drop_belied_data_roles(Model& model, MeshDimSet customary) {
  Roles kept;
  for (const MeshDim dim : model.roles.dims()) {
    for (const Role role : model.roles.of(dim)) {
      if (role == Role::kData && customary.contains(dim) && pins_split_a_parameter(model, dim)) {
        continue;
      }
      kept.add(dim, role);
    }
  }
  model.roles = kept;
}

}  // namespace

Mesh mesh_of_flag(const std::string& text) {
  try {
    std::string json;
    JsonWriter writer(json, JsonLayout::kCompact);
    write_mesh_flag(writer, text);
    return read_mesh(JsonDocument(json).root());
  } catch (const Error& error) {
    refuse_plan_flag(error.code(), "--mesh ", in_quotes(text), ": ", error.message(),
                     " Write it like --mesh fsdp=8,tp=4.");
  }
}

void PlanStack::add_graph(JsonValue root, const JsonDocument* document) {
  layers_.push_back({root, document});
  layers_.back().blame([&] { allow_plan_keys(root, {"tensors", "ops", "outputs"}); });
}

void PlanStack::add_plan(JsonValue root) {
  layers_.push_back({root});
  allow_plan_keys(root, {"model"});
}

LoadedModel PlanStack::load(const ModelReader& read_model, UnfixedSizes unfixed) const {
  std::optional<Mesh> mesh = read_field("mesh", read_mesh);
  if (flags_.mesh) mesh = mesh_of_flag(*flags_.mesh);
  LoadedModel loaded{sized_model(read_model, mesh), {}};
  Model& model = loaded.model;
  if (mesh) move_to_mesh(model, *mesh);

  give_roles(model);
  const MeshDimSet given = model.roles.dims();
  if (flags_.mesh) give_customary_roles(model, *mesh);
  const MeshDimSet customary = model.roles.dims() - given;
  const Size least_batch =
      checked_mul(replica_count(model), model.train ? model.train->micro_batches : 1);
  if (model.takes_any_batch && least_batch > 1) {
    PlanStack sized = *this;
    sized.flags_.batch = least_batch;
    return sized.load(read_model, unfixed);
  }
  if (unfixed == UnfixedSizes::kRefuse && giver_of("modules") == nullptr) apply_usual_styles(model);
  for (const Layer& layer : layers_) {
    layer.blame([&] {
      const auto modules =
          &layer == giver_of("modules") ? layer.root.find("modules") : std::nullopt;
      const auto styles = modules ? read_module_styles(*modules) : std::vector<StyledModules>();
      const Plan plan = read_plan(layer.root, model.mesh);
      if (unfixed == UnfixedSizes::kKeep) return;
      if (modules) modules->blame([&] { apply_module_styles(styles, model); });
      apply_plan(plan, model);
    });
  }
  drop_belied_data_roles(model, customary);

  std::optional<Machine> machine = read_field("machine", read_machine);
  if (flags_.machine) machine = load_machine(*flags_.machine);
  if (machine) model.machine = std::make_shared<Machine>(std::move(*machine));
  loaded.options.backward =
      read_field("backward", [](JsonValue flag) { return flag.boolean(); }).value_or(false);
  return loaded;
}

const PlanStack::Layer* PlanStack::giver_of(std::string_view field) const {
  for (auto layer = layers_.rbegin(); layer != layers_.rend(); ++layer) {
    if (layer->root.find(field)) return &*layer;
  }
  return nullptr;
}

SizeBindings PlanStack::bindings() const {
  SizeBindings bindings;
  for (const Layer& layer : layers_) layer.blame([&] { read_size_bindings(layer.root, bindings); });
  if (flags_.batch) {
    bindings.batch = flags_.batch;
    bindings.sizes.erase("batch");
  }
  if (flags_.sequence) {
    bindings.sequence = flags_.sequence;
    bindings.sizes.erase("sequence");
  }
  return bindings;
}

std::optional<TrainOptions> PlanStack::training() const {
  const auto planned = read_field("train", read_train_options).value_or(std::nullopt);
  return planned || !flags_.train ? planned : TrainOptions();
}

Model PlanStack::sized_model(const ModelReader& read_model, const std::optional<Mesh>& mesh) const {
  const SizeBindings sizes = bindings();
  const std::optional<TrainOptions> train = training();
  try {
    Model model = read_model({.bindings = sizes, .train = train}, mesh);
    if (!model.train) model.train = train;
    check_inputs_have(model, "batch", sizes.batch);
    check_inputs_have(model, "sequence", sizes.sequence);
    return model;
  } catch (const Error& error) {
    if (!is_about_binding(error)) throw;
    const Path& path = error.path();
    const auto& field = std::get<std::string>(path[0]);
    if ((field == "batch" && flags_.batch) || (field == "sequence" && flags_.sequence)) {
      refuse_plan_flag(error.code(), "--", field, ": ", error.message());
    }
    const auto* key = path.size() > 1 ? std::get_if<std::string>(&path[1]) : nullptr;
    for (auto layer = layers_.rbegin(); layer != layers_.rend(); ++layer) {
      const auto given = layer->root.find(field);
      if (!given || (key != nullptr && !given->find(*key))) continue;
      layer->blame([] { throw; });
    }
    throw;
  }
}

void PlanStack::move_to_mesh(Model& model, const Mesh& mesh) const {
  try {
    place_on_mesh(model, mesh);
  } catch (const Error& error) {
    if (flags_.mesh) refuse_plan_flag(error.code(), "--mesh: ", error.message());
    throw error.within({"mesh"});
  }
}

void PlanStack::give_roles(Model& model) const {
  const Layer* layer = giver_of("roles");
  if (layer == nullptr) return;
  layer->blame([&] {
    const JsonValue roles = layer->root.at("roles");
    if (!model.mesh) {
      roles.refuse(ErrorCode::kInvalidMesh, "Roles need a mesh. Add \"mesh\" beside them.");
    }
    // They are written for the mesh beside them, which a later layer may have replaced.
    const auto own = layer->root.find("mesh");
    const Mesh written_for = own ? read_mesh(*own) : *model.mesh;
    model.roles = roles_on_mesh(read_roles(roles, written_for), written_for, *model.mesh);
  });
}

}  // namespace shardlens
