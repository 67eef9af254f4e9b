// The input is the text of a StableHLO program. After a form feed may come the text that XLA
// compiled from it, as for `--observed`.

#include "harness.hpp"
#include "shardlens/import/model_import.hpp"
#include "shardlens/import/stablehlo/compiled.hpp"
#include "shardlens/run/graph_run.hpp"

void shardlens::fuzz::run_one(std::string_view input) {
  // A few calls make a program of any size, and a large one only takes longer.
  constexpr int kMostOps = 300;
  std::vector<std::string> parts = parts_of(input, '\f');
  parts.resize(2);
  allowing_refusal([&] {
    for (const ObservedCollective& collective : read_compiled_collectives({.text = parts[1]})) {
      require(collective.bytes > 0 && collective.times > 0, "a collective sends something", input);
    }
  });
  if (model_format_of(parts[0]) == nullptr) return;
  allowing_refusal([&] {
    if (length(import_model(parts[0]).ops) > kMostOps) return;
    const MemoryFile program(parts[0]);
    const MemoryFile compiled(parts[1]);
    GraphRun run{.model = program.path(), .backward = input.size() % 8 < 2};
    if (!parts[1].empty()) run.observed = compiled.path();
    check_printing(input.size() % 2 == 0 ? Format::kText : Format::kJson,
                   [&](const Console& console) { run_graph(run, console); });
  });
}
