#include "common_options.hpp"

namespace shardlens::app {

void declare_batch(Options& options, BatchInput& input) {
  options.texts("PATH", "", input.paths,
                "A file, a folder of *.json and *.jsonl, or - for standard input (the default)");
  options.integer("-j,--jobs", input.jobs, "Threads to use (default: one per processor)", 0,
                  limits::kJobs);
}

void declare_rules(Options& options, RuleSet& rules) {
  options.choice("--rules", {"default", "paddle"}, rules,
                 "paddle gives the framework's own answers, mistakes included");
}

void RequestOptions::declare(Options& options) {
  declare_batch(options, batch_);
  options.text("--op", "NAME", flags_.op, "The operator, for a request by flags");
  options.text("--mesh", "MESH", flags_.mesh, "dp=2,mp=4, or 2,4 without names");
  options.texts("--input", "TENSOR", flags_.inputs,
                "SHAPE[:DIMS_MAPPING[:PARTIAL]], once per input: 8,16:dp,-1:mp=sum\n"
                "dp+mp splits a dim twice; int64[8,16] has a dtype; [] is a scalar;\n"
                "none is an absent input");
  options.texts("--output", "TENSOR", flags_.outputs,
                "Likewise for an output, whose shape may be left out: :dp,-1");
  options.texts("--attr", "NAME=VALUE", flags_.attributes, "An attribute: axis=-1, shape=4,-1");
  options.text("--dtype", "DTYPE", flags_.dtype, "Of the inputs that name none (default: float32)");
  options.flag("--reverse", flags_.reverse, "The outputs decide, not the inputs");
}

BatchInput RequestOptions::input() const {
  if (flags_.empty()) return batch_;
  if (!batch_.paths.empty()) {
    refuse(ErrorCode::kInvalidRequest, {}, "Give a request by flags or by a path such as ",
           in_quotes(batch_.paths.front()), ", not both. Each tensor needs its own --input, and ",
           "each attribute its own --attr.");
  }
  return {.document = request_from_flags(flags_), .jobs = 1};
}

}  // namespace shardlens::app
