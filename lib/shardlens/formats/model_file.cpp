#include "shardlens/formats/model_file.hpp"

#include <filesystem>

#include "shardlens/formats/document_kind.hpp"
#include "shardlens/formats/graph_json.hpp"
#include "shardlens/json/files.hpp"

namespace shardlens {
namespace {

/// An importer may have said which types its options stand for.
Model imported_again(Model model, const std::optional<TrainOptions>& train) {
  if (!model.train || !train) return model;
  const TrainOptions earlier = std::exchange(*model.train, *train);
  model.train->stored = earlier.stored;
  model.train->reduce = earlier.reduce;
  return model;
}

/// Read as a graph, it would be refused for a key that is right in a config.
void refuse_if_config_without_type(const JsonDocument& document) {
  const JsonValue root = document.root();
  if (!root.is_object() || kind_of(root) != DocumentKind::kRequest) return;
  for (const std::string_view key : {"architectures", "num_hidden_layers", "n_layer", "n_layers"}) {
    if (!root.find(key)) continue;
    throw document.locate(Error(ErrorCode::kInvalidModel, {},
                                R"(This looks like a model's config, but it has no "model_type". )"
                                "Give the config.json that transformers saves."));
  }
}

}  // namespace

ModelFile::ModelFile(const std::string& path)
    : name_(display_name(path)), bytes_(path), content_(bytes_.view()) {
  if (!is_binary_model(content_)) {
    if (content_.size() > limits::kHeldModelBytes) {
      throw in_file(
          Error(ErrorCode::kLimitExceeded, {},
                cat("It is in no binary model format, and too large for text; the limit is ",
                    limits::kHeldModelBytes >> 30U, " GiB.")),
          name_);
    }
    text_ = decode_text(content_, name_);
    content_ = text_;
  }
  is_native_ = model_format_of(content_) == nullptr;
  if (!is_native_) return;
  document_.parse({.text = content_, .file = name_});
  refuse_if_config_without_type(document_);
}

bool ModelFile::is_plan() const {
  return is_native_ && kind_of(document_.root()) == DocumentKind::kPlanWithModel;
}

LoadedModel ModelFile::read(std::optional<JsonValue> plan, const PlanFlags& flags,
                            UnfixedSizes unfixed, std::optional<Model>* imported) const {
  PlanStack stack(flags);
  if (is_native_) stack.add_graph(document_.root(), &document_);
  if (plan) stack.add_plan(*plan);
  const auto read_model = [&](ImportOptions options, const std::optional<Mesh>& mesh) {
    options.unfixed = unfixed;
    options.file = name_;
    try {
      if (is_native_) return read_graph(document_.root(), options.bindings, mesh, unfixed);
      if (imported != nullptr && *imported) return imported_again(**imported, options.train);
      Model model = import_model(content_, options);
      if (imported != nullptr && !model.takes_any_batch) *imported = model;
      return model;
    } catch (const Error& error) {
      if (is_about_binding(error)) throw;
      throw is_native_ ? document_.locate(error) : in_file(error, name_);
    }
  };
  return stack.load(read_model, unfixed);
}

std::string path_named_by(JsonValue plan, const std::string& plan_path) {
  return std::filesystem::path(plan_path).parent_path() / plan.at("model").text();
}

}  // namespace shardlens
