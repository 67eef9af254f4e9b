#pragma once

#include <functional>

#include "shardlens/import/model_import.hpp"
#include "shardlens/json/document.hpp"
#include "shardlens/step/step.hpp"

namespace shardlens {

/// The part of a plan that can be given on the command line; each member is the flag of that name.
struct PlanFlags {
  /// `fsdp=8,tp=4`. A mesh dim that no plan gives a role takes one from its name.
  std::optional<std::string> mesh;
  std::optional<Size> batch;
  std::optional<Size> sequence;
  /// A plan's own `train` stands.
  bool train = false;
  /// A name, or the path of a file.
  std::optional<std::string> machine;
};

/// The mesh of `--mesh`. Throws a LocatedError.
Mesh mesh_of_flag(const std::string& text);

/// A model with all that was said about it applied.
struct LoadedModel {
  Model model;
  StepOptions options;
};

/// All that is said about how to run one model: a native graph's own plan, then a plan for it,
/// then flags. Each overrides those before it.
class PlanStack {
 public:
  /// Makes the model at these sizes, and for this step. A native graph reads its pins on the mesh.
  using ModelReader = std::function<Model(const ImportOptions&, const std::optional<Mesh>&)>;

  explicit PlanStack(PlanFlags flags = {}) : flags_(std::move(flags)) {}

  /// An Error about `root` is located in `document` or, without one, left for the caller to locate.
  void add_graph(JsonValue root, const JsonDocument* document = nullptr);
  void add_plan(JsonValue root);

  /// Under kKeep there may be no ranks to check layouts against, so no plan pins anything.
  [[nodiscard]] LoadedModel load(const ModelReader& read_model, UnfixedSizes unfixed) const;

 private:
  struct Layer {
    JsonValue root;
    const JsonDocument* document = nullptr;

    template <typename Action>
    auto blame(const Action& action) const {
      try {
        return action();
      } catch (const Error& error) {
        if (document == nullptr) throw;
        throw document->locate(error);
      }
    }
  };

  /// The last layer that has a field, or null.
  [[nodiscard]] const Layer* giver_of(std::string_view field) const;
  /// `reader(value)` for that layer's value, or nothing.
  template <typename Reader>
  auto read_field(std::string_view field, const Reader& reader) const
      -> std::optional<std::invoke_result_t<Reader, JsonValue>> {
    const Layer* layer = giver_of(field);
    if (layer == nullptr) return std::nullopt;
    return layer->blame([&] { return reader(layer->root.at(field)); });
  }

  [[nodiscard]] SizeBindings bindings() const;
  [[nodiscard]] std::optional<TrainOptions> training() const;
  [[nodiscard]] Model sized_model(const ModelReader& read_model,
                                  const std::optional<Mesh>& mesh) const;
  void move_to_mesh(Model& model, const Mesh& mesh) const;
  void give_roles(Model& model) const;

  std::vector<Layer> layers_;
  PlanFlags flags_;
};

}  // namespace shardlens
