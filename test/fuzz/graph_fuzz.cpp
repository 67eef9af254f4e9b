// The input is a native graph or a config.json, then perhaps a plan, then perhaps the value of
// `--mesh`, with form feeds between them.

#include "harness.hpp"
#include "model_harness.hpp"
#include "shardlens/formats/model_files.hpp"

namespace shardlens::fuzz {
namespace {

LoadedModel load_parts(const std::string& model, JsonValue plan, const PlanFlags& flags) {
  if (model_format_of(model) == nullptr) return load_graph(JsonDocument(model).root(), plan, flags);
  PlanStack stack(flags);
  stack.add_plan(plan);
  const auto read_model = [&](const ImportOptions& options, const std::optional<Mesh>& /*mesh*/) {
    return import_model(model, options);
  };
  return stack.load(read_model, UnfixedSizes::kRefuse);
}

}  // namespace

void run_one(std::string_view input) {
  // One number of a config makes a model of any size, and a large one only takes longer.
  constexpr int kMostOps = 300;
  std::vector<std::string> parts = parts_of(input, '\f');
  parts.resize(3);
  PlanFlags flags;
  if (!parts[2].empty()) flags.mesh = parts[2];
  allowing_refusal([&] {
    const JsonDocument plan(parts[1].empty() ? std::string_view("{}") : parts[1]);
    Model model = load_parts(parts[0], plan.root(), flags).model;
    if (length(model.ops) <= kMostOps) check_model(std::move(model), input.size() % 2 == 0);
  });
}

}  // namespace shardlens::fuzz
