#include "shardlens/formats/model_files.hpp"

#include "shardlens/formats/document_kind.hpp"
#include "shardlens/formats/graph_json.hpp"
#include "shardlens/formats/model_file.hpp"

namespace shardlens {
namespace {

LoadedModel read_plan_with_model(JsonValue plan, const std::string& path, const PlanFlags& flags,
                                 UnfixedSizes unfixed) {
  const JsonValue model = plan.at("model");
  const ModelFile file(path_named_by(plan, path));
  if (file.is_plan()) {
    model.refuse(ErrorCode::kInvalidModel, in_quotes(model.text()), " is a plan, not a model.");
  }
  return file.read(plan, flags, unfixed);
}

}  // namespace

LoadedModel load_model(const std::string& path, const std::optional<std::string>& plan_path,
                       const PlanFlags& flags, UnfixedSizes unfixed) {
  const ModelFile file(path);
  if (file.is_plan()) {
    try {
      if (!plan_path) return read_plan_with_model(file.document().root(), path, flags, unfixed);
      refuse(ErrorCode::kInvalidRequest, {"model"},
             "This is a plan, so it cannot be given another. Pass the model that it names.");
    } catch (const Error& error) {
      throw file.document().locate(error);
    }
  }
  if (!plan_path) return file.read(std::nullopt, flags, unfixed);
  return JsonFile(*plan_path).read([&](JsonValue plan) { return file.read(plan, flags, unfixed); });
}

std::string model_path_of(const std::string& path) {
  const ModelFile file(path);
  return file.is_plan() ? path_named_by(file.document().root(), path) : path;
}

LoadedModel load_graph(JsonValue graph, std::optional<JsonValue> plan, const PlanFlags& flags) {
  PlanStack stack(flags);
  stack.add_graph(graph);
  if (plan) stack.add_plan(*plan);
  const auto read_model = [&](const ImportOptions& options, const std::optional<Mesh>& mesh) {
    return read_graph(graph, options.bindings, mesh);
  };
  return stack.load(read_model, UnfixedSizes::kRefuse);
}

LoadedModel read_graph_document(JsonValue root, const std::string& path) {
  if (kind_of(root) == DocumentKind::kPlanWithModel)
    return read_plan_with_model(root, path, {}, UnfixedSizes::kRefuse);
  return load_graph(root);
}

}  // namespace shardlens
