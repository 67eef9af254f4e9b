#pragma once

#include <memory>

#include "shardlens/formats/model_file.hpp"
#include "shardlens/json/writer.hpp"
#include "shardlens/tune/advice.hpp"

namespace shardlens {

/// Unless a plan or a flag names another.
inline constexpr std::string_view kUsualMachine = "h100";

/// What is asked of `plan` besides its files.
struct JobTerms {
  Size devices = 1;
  PlanFlags flags;
  /// These two overrule the plan, to see what would help.
  bool fused = false;
  bool frees_options = false;

  [[nodiscard]] JobTerms changed(const JobChange& change) const;
};

/// A model and the part of a plan that is fixed, as the search sees them. Each plan that it tries
/// is written as JSON and loaded as `graph --plan` would load it, so the two cannot disagree.
class PlannedJob {
 public:
  /// `path` may instead be that of a plan which names its model. Throws a LocatedError.
  PlannedJob(const std::string& path, const std::optional<std::string>& plan_path, JobTerms terms);
  /// The same files under other terms.
  PlannedJob(const PlannedJob& other, JobTerms terms);
  PlannedJob(const PlannedJob&) = delete;
  PlannedJob& operator=(const PlannedJob&) = delete;

  [[nodiscard]] const Job& job() const { return job_; }
  [[nodiscard]] const JobTerms& terms() const { return terms_; }
  /// What was taken for granted, in whole sentences.
  [[nodiscard]] const std::vector<std::string>& assumptions() const { return assumptions_; }

  /// A whole plan: all that was fixed, and what the search decided.
  void write_plan(JsonWriter& json, const Setup& setup) const;

 private:
  /// The plan's, or else a native graph's own.
  [[nodiscard]] std::optional<JsonValue> field(std::string_view key) const;
  [[nodiscard]] std::optional<JsonValue> planned(std::string_view key) const;

  void read_job();
  void read_train();
  [[nodiscard]] Model load_outline(const std::optional<Mesh>& mesh);
  void choose_slots(const Model& model, const std::optional<Mesh>& given);
  void check_batch_can_be_cut(Model model);

  /// All but the mesh and the roles, and but the members that `skipped` names.
  void write_terms(JsonWriter& json, const TrainOptions& train,
                   std::span<const std::string_view> skipped) const;
  void write_train(JsonWriter& json, const TrainOptions& train) const;
  [[nodiscard]] Model load(const std::string& plan) const;

  std::shared_ptr<const ModelFile> file_;
  std::shared_ptr<const JsonFile> plan_;
  std::shared_ptr<const JsonFile> machine_file_;
  JobTerms terms_;
  /// It is filled before the search starts, and only read from then on.
  mutable std::optional<Model> imported_;
  /// The user's own mesh, where it leaves no devices over.
  std::optional<Mesh> whole_mesh_;
  Job job_;
  std::vector<std::string> assumptions_;
};

}  // namespace shardlens
