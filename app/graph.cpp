#include "command.hpp"
#include "common_options.hpp"
#include "emit_option.hpp"
#include "heap.hpp"
#include "option_values.hpp"
#include "shardlens/run/comparison.hpp"
#include "terminal.hpp"

namespace shardlens::app {
namespace {

void declare_plan_flags(CLI::App& parser, PlanFlags& flags) {
  parser
      .add_option("--mesh", flags.mesh,
                  "In place of the plan's: fsdp=8,tp=4. The names dp, fsdp, tp, cp, ep and pp "
                  "give roles")
      ->type_name("MESH");
  declare_step_sizes(parser, flags);
  declare_machine(parser, flags.machine, "Time the step on a machine");
}

class GraphCommand : public Command {
 public:
  void declare(CLI::App& parser) override {
    parser
        .add_option("MODEL", run_.model,
                    "A graph, a .pt2 archive, StableHLO text, a config.json, an ONNX or Paddle "
                    "file, or a plan that names its model")
        ->type_name("FILE")
        ->required();
    parser.add_option("--plan", run_.plan, "The mesh, and the layouts to pin")->type_name("FILE");
    declare_plan_flags(parser, run_.plan_flags);
    parser.add_option("--against", run_.against, "Show what changes from this earlier plan")
        ->type_name("FILE");
    parser
        .add_option("--max-growth", max_growth_,
                    "With --against, fail if bytes, FLOPs, memory or time grow by more: 5%")
        ->type_name("N%");
    declare_emit(parser, run_.emit);
    parser.add_flag("--backward", run_.backward, "Add the gradient pass");
    parser.add_flag(
        "--train", run_.plan_flags.train,
        "A whole step, with the optimiser and all memory; a plan's \"train\" has the options");
    parser.add_flag("--eager", run_.eager,
                    "Decide one operator at a time, as Paddle and DTensor do");
    parser.add_flag("--list", run_.list,
                    "Only list the inputs and parameters, to write a plan from");
    add_repeated(parser, "--tensors", run_.tensors, "Show the layouts of matching tensors")
        ->type_name("PATTERN");
    add_repeated(parser, "--why", run_.why,
                 "Explain a tensor or an operator, and what would remove its collectives")
        ->type_name("NAME");
    parser.add_flag("--program", run_.program, "List the operators and collectives in order");
    parser.add_option("--by", by_, "Sum bytes, FLOPs and parameters by module")
        ->type_name("module")
        ->transform(one_of({"module"}));
    declare_notation(parser, run_.look.notation);
    parser.add_flag("--strict", run_.strict, "Fail on a warning or an unsupported operator");
    parser.add_flag("--why-memory", run_.why_memory,
                    "List the largest tensors at the peak of a step, and what keeps each");
    parser.add_flag("--all", run_.all, "Leave nothing out to fit a screen");
    parser
        .add_option("--max-bytes", run_.max_bytes,
                    "Fail if a device sends more: 4096, 192MiB, 1.5GB")
        ->type_name("N")
        ->transform(byte_count());
    parser.add_option("--max-memory", run_.max_memory, "Fail if a device needs more at its peak")
        ->type_name("N")
        ->transform(byte_count());
    parser
        .add_option("--observed", run_.observed, "Judge the collectives in XLA's compiled HLO text")
        ->type_name("FILE");
    parser.add_option("--trace", run_.trace, "Also write the timeline, for Perfetto")
        ->type_name("FILE");
    parser.add_option("--html", run_.html, "Also write a report for the browser")
        ->type_name("FILE");
  }

  Status run(const Console& console) override {
    expect_large_heap();
    run_.by_module = by_.has_value();
    run_.look.width = terminal_width();
    if (max_growth_) run_.max_growth = parse_percentage(*max_growth_);
    return run_graph(run_, console);
  }

 private:
  GraphRun run_;
  std::optional<std::string> max_growth_;
  std::optional<std::string> by_;
};

const Registered<GraphCommand> kGraphCommand({
    .name = "graph",
    .summary = "A whole model's layouts, collectives and memory",
    .examples =
        "shardlens graph samples/graphs/mlp.json --backward\n"
        "shardlens graph samples/graphs/llama.json --plan samples/graphs/llama-sp.plan.json "
        "--why attn_in\n"
        "shardlens graph samples/graphs/llama.json --list",
    .writes_markdown = true,
});

}  // namespace
}  // namespace shardlens::app
