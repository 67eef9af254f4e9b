#pragma once

#include "shardlens/formats/job_files.hpp"
#include "support/configs.hpp"
#include "support/scratch.hpp"

namespace shardlens {

/// Large enough that compute, memory and traffic all count, and quick to plan all the same.
inline std::string sizeable_config(std::string_view model_type, int layers,
                                   std::string_view more = "") {
  return cat(R"({"model_type": ")", model_type, R"(", "dtype": "bfloat16", "vocab_size": 32000, )",
             R"("hidden_size": 4096, "intermediate_size": 11008, "num_attention_heads": 32, )",
             R"("max_position_embeddings": 4096, "num_hidden_layers": )", layers, more, '}');
}

/// A model and a plan as `plan` reads them from files.
class JobOnDisk {
 public:
  JobOnDisk(std::string_view model, Size devices, std::string_view plan,
            const PlanFlags& flags = {})
      : planned_(folder_.write("model.json", model), folder_.write("plan.json", plan),
                 {devices, flags}) {}

  [[nodiscard]] const Job& job() const { return planned_.job(); }
  [[nodiscard]] std::string text_of(const Setup& setup) const {
    std::string text;
    JsonWriter json(text, JsonLayout::kSpaced);
    planned_.write_plan(json, setup);
    return text;
  }

 private:
  ScratchFolder folder_;
  PlannedJob planned_;
};

}  // namespace shardlens
