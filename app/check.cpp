#include "shardlens/run/check.hpp"

#include "command.hpp"
#include "common_options.hpp"

namespace shardlens::app {
namespace {

class CheckCommand : public Command {
 public:
  void declare(Options& options) override {
    declare_batch(options, input_);
    declare_rules(options, options_.rules);
    options.flag("--update", options_.update, "Write foo.golden.json beside each foo.json");
    options.flag("--wording", options_.wording, "With --update: record traces and reasons too");
    options.text("--junit", "FILE", options_.junit, "Write a JUnit XML report");
  }

  Status run(const Console& console) override { return run_check(input_, options_, console); }

 private:
  BatchInput input_;
  CheckOptions options_;
};

const Registered<CheckCommand> kCheckCommand({
    .name = "check",
    .summary = "Compare results with their expectations and golden files",
    .examples = "shardlens check samples",
});

}  // namespace
}  // namespace shardlens::app
