#include "command.hpp"
#include "shardlens/run/graph_run.hpp"

namespace shardlens::app {
namespace {

void declare_budget(Options& options, std::string name, std::optional<Size>& limit,
                    std::string help) {
  options.add({Options::Option::Kind::kOnce, std::move(name), "N", std::move(help),
               [&limit](const std::string& word) { limit = parse_byte_count(word); }});
}

class GraphCommand : public Command {
 public:
  void declare(Options& options) override {
    options
        .text("MODEL", "FILE", run_.model,
              "A graph, an ONNX or Paddle file, or a plan that names its model")
        .required = true;
    options.text("--plan", "FILE", run_.plan, "The mesh, and the layouts to pin");
    options.flag("--backward", run_.backward, "Add the gradient pass");
    options.flag("--list", run_.list, "Only list the inputs and parameters, to write a plan from");
    options.texts("--tensors", "PATTERN", run_.tensors, "Show the layouts of matching tensors");
    options.texts("--why", "TENSOR", run_.why, "Explain a tensor's layout and its collectives");
    options.flag("--all", run_.all, "Leave nothing out to fit a screen");
    declare_budget(options, "--max-bytes", run_.max_bytes,
                   "Fail if a device sends more: 4096, 192MiB, 1.5GB");
    declare_budget(options, "--max-memory", run_.max_memory,
                   "Fail if a device's parameters, gradients and activations take more");
    options.text("--html", "FILE", run_.html, "Also write a report for the browser");
  }

  Status run(const Console& console) override { return run_graph(run_, console); }

 private:
  GraphRun run_;
};

const Registered<GraphCommand> kGraphCommand({
    .name = "graph",
    .summary = "A whole model's layouts, collectives and memory",
    .examples =
        "shardlens graph samples/graphs/mlp.json --backward\n"
        "shardlens graph samples/graphs/llama.json --plan samples/graphs/llama-sp.plan.json "
        "--why attn_in\n"
        "shardlens graph samples/graphs/llama.json --list",
});

}  // namespace
}  // namespace shardlens::app
