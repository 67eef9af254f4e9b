#pragma once

#include "option_values.hpp"
#include "shardlens/formats/plan_stack.hpp"
#include "shardlens/formats/request_flags.hpp"
#include "shardlens/notation/layout_notation.hpp"
#include "shardlens/ops/infer.hpp"
#include "shardlens/run/pipeline.hpp"

namespace shardlens::app {

/// `PATH...` and `--jobs`.
void declare_batch(CLI::App& parser, BatchInput& input);

/// `--jobs`
void declare_jobs(CLI::App& parser, int& jobs);

/// `--batch` and `--sequence`.
void declare_step_sizes(CLI::App& parser, PlanFlags& flags);

/// `--rules`
void declare_rules(CLI::App& parser, RuleSet& rules);

/// `--machine`, with what it does for this command.
void declare_machine(CLI::App& parser, std::optional<std::string>& machine,
                     const std::string& help);

/// `--notation`
void declare_notation(CLI::App& parser, Notation& notation);

/// For a subcommand that takes operator requests from paths, or one from `--op`, `--mesh`,
/// `--input` and the rest.
class RequestOptions {
 public:
  void declare(CLI::App& parser);
  /// `--claim-input`
  void declare_claim(CLI::App& parser);
  /// Refuses malformed flags, and flags together with paths.
  [[nodiscard]] BatchInput input() const;

 private:
  BatchInput batch_{.taken = {.reshards = false}};
  RequestFlags flags_;
};

}  // namespace shardlens::app
