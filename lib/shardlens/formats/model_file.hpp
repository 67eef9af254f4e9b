#pragma once

#include "shardlens/formats/plan_stack.hpp"
#include "shardlens/import/file_bytes.hpp"

namespace shardlens {

/// A model's file, parsed if it is our own JSON.
class ModelFile {
 public:
  /// Throws a LocatedError.
  explicit ModelFile(const std::string& path);

  [[nodiscard]] bool is_native() const { return is_native_; }
  /// It is a plan that names its model.
  [[nodiscard]] bool is_plan() const;
  [[nodiscard]] const JsonDocument& document() const { return document_; }

  /// An Error about the plan is left for the caller to locate. An empty `imported` is given the
  /// model as it is imported. A full one saves importing it again, for a plan with the same sizes,
  /// types and kernels.
  [[nodiscard]] LoadedModel read(std::optional<JsonValue> plan, const PlanFlags& flags,
                                 UnfixedSizes unfixed,
                                 std::optional<Model>* imported = nullptr) const;

 private:
  std::string name_;
  FileBytes bytes_;
  std::string text_;
  /// The bytes of a binary format, or else the text.
  std::string_view content_;
  bool is_native_ = false;
  JsonDocument document_;
};

/// The path of the model that a plan in the file at `plan_path` names.
std::string path_named_by(JsonValue plan, const std::string& plan_path);

}  // namespace shardlens
