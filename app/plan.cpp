#include "command.hpp"
#include "common_options.hpp"
#include "emit_option.hpp"
#include "option_values.hpp"
#include "shardlens/core/limits.hpp"
#include "shardlens/run/plan_run.hpp"
#include "terminal.hpp"

namespace shardlens::app {
namespace {

class PlanCommand : public Command {
 public:
  void declare(CLI::App& parser) override {
    parser.add_option("MODEL", run_.model, "Any model that graph reads")
        ->type_name("FILE")
        ->required();
    parser.add_option("--devices", run_.terms.devices, "How many there are to train on")
        ->type_name("N")
        ->transform(whole_number(1, limits::kDevices))
        ->required();
    parser.add_option("--plan", run_.plan, "What is fixed; the rest is searched")
        ->type_name("FILE");
    parser.add_option("--mesh", run_.terms.flags.mesh, "Mesh dims that are fixed: tp=8,cp=1")
        ->type_name("MESH");
    declare_step_sizes(parser, run_.terms.flags);
    declare_machine(parser, run_.terms.flags.machine, "What to train on");
    parser.add_option("--top", run_.top, "How many plans to show (default: 5)")
        ->type_name("K")
        ->transform(whole_number(1, limits::kPlansShown));
    parser.add_option("--pick", run_.pick, "Print only the Nth best, as a plan file")
        ->type_name("N")
        ->transform(whole_number(1, limits::kPlansShown));
    declare_emit(parser, run_.emit);
    parser.add_option("--html", run_.html, "Also plot the candidates, for the browser")
        ->type_name("FILE");
    parser.add_flag("--exhaustive", run_.exhaustive, "Work out every plan in full, which is slow");
    declare_jobs(parser, run_.jobs);
  }

  Status run(const Console& console) override {
    run_.width = terminal_width();
    return run_plan(run_, console);
  }

 private:
  PlanRun run_;
};

const Registered<PlanCommand> kPlanCommand({
    .name = "plan",
    .summary = "The fastest ways to train a model that fit",
    .examples = "shardlens plan samples/training/llama-70b.config.json --devices 512 "
                "--machine h100 --batch 512 --sequence 8192\n"
                "shardlens plan samples/training/llama-70b.config.json --devices 64 --batch 64 "
                "--mesh tp=8 --pick 1 > best.json",
});

}  // namespace
}  // namespace shardlens::app
