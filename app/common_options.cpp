#include "common_options.hpp"

#include <limits>

namespace shardlens::app {

void declare_batch(CLI::App& parser, BatchInput& input) {
  add_repeated(parser, "PATH", input.paths,
               "A file, a folder of *.json and *.jsonl, or - for standard input (the default)")
      ->type_name("")
      ->expected(1, -1)
      ->allow_extra_args();
  declare_jobs(parser, input.jobs);
}

void declare_jobs(CLI::App& parser, int& jobs) {
  parser.add_option("-j,--jobs", jobs, "Threads to use (default: one per processor)")
      ->type_name("N")
      ->transform(whole_number(0, limits::kJobs));
}

void declare_step_sizes(CLI::App& parser, PlanFlags& flags) {
  constexpr Size kLargest = std::numeric_limits<std::int32_t>::max();
  parser.add_option("--batch", flags.batch, "The sequences of one step, over all devices")
      ->type_name("N")
      ->transform(whole_number(1, kLargest));
  parser.add_option("--sequence", flags.sequence, "Their length")
      ->type_name("N")
      ->transform(whole_number(1, kLargest));
}

void declare_rules(CLI::App& parser, RuleSet& rules) {
  parser
      .add_option("--rules", rules, "paddle gives the framework's own answers, mistakes included")
      ->type_name("WORD")
      ->transform(one_of({"default", "paddle"}));
}

void declare_machine(CLI::App& parser, std::optional<std::string>& machine,
                     const std::string& help) {
  parser.add_option("--machine", machine, help + ": h100, or a .json file")->type_name("NAME");
}

void declare_notation(CLI::App& parser, Notation& notation) {
  parser
      .add_option("--notation", notation,
                  "Give layouts as Paddle's and PyTorch's placements, or as JAX's PartitionSpec")
      ->type_name("WORD")
      ->transform(one_of({"dims_mapping", "placements", "spec"}));
}

void RequestOptions::declare(CLI::App& parser) {
  declare_batch(parser, batch_);
  parser.add_option("--op", flags_.op, "The operator, for a request by flags")->type_name("NAME");
  parser.add_option("--mesh", flags_.mesh, "dp=2,mp=4, or 2,4 without names")->type_name("MESH");
  add_repeated(parser, "--input", flags_.inputs,
               "SHAPE[:DIMS_MAPPING[:PARTIAL]], once per input: 8,16:dp,-1:mp=sum\n"
               "dp+mp splits a dim twice; int64[8,16] has a dtype; [] is a scalar;\n"
               "none is an absent input")
      ->type_name("TENSOR");
  add_repeated(parser, "--output", flags_.outputs,
               "Likewise for an output, whose shape may be left out: :dp,-1")
      ->type_name("TENSOR");
  add_repeated(parser, "--attr", flags_.attributes, "An attribute: axis=-1, shape=4,-1")
      ->type_name("NAME=VALUE");
  parser.add_option("--dtype", flags_.dtype, "Of the inputs that name none (default: float32)")
      ->type_name("DTYPE");
  parser.add_flag("--reverse", flags_.reverse, "The outputs decide, not the inputs");
}

void RequestOptions::declare_claim(CLI::App& parser) {
  add_repeated(parser, "--claim-input", flags_.claimed_inputs,
               "The layout to which your rule brings each input, like --output, which\n"
               "gives those of its results; none keeps an input as it comes")
      ->type_name("TENSOR")
      ->excludes("--reverse");
}

BatchInput RequestOptions::input() const {
  if (flags_.empty()) return batch_;
  if (!batch_.paths.empty()) {
    refuse(ErrorCode::kInvalidRequest, {}, "Give a request by flags or by a path such as ",
           in_quotes(batch_.paths.front()), ", not both. Each tensor needs its own --input, and ",
           "each attribute its own --attr.");
  }
  return {.document = request_from_flags(flags_), .jobs = 1, .taken = batch_.taken};
}

}  // namespace shardlens::app
