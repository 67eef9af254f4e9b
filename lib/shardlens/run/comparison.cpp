#include "shardlens/run/comparison.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "shardlens/check/graph_change_text.hpp"
#include "shardlens/formats/graph_result_json.hpp"
#include "shardlens/formats/model_files.hpp"
#include "shardlens/json/files.hpp"
#include "shardlens/run/plan_settings.hpp"
#include "shardlens/run/planning.hpp"

namespace shardlens {
namespace {

/// Its tensor goes by name, as two plans may number their tensors differently.
struct NamedWarning {
  std::string_view code;
  std::string tensor;
  std::string message;
};

/// What one plan says and gives.
struct ComparedPlan {
  PlanSettings settings;
  Size memory_bytes = 0;
  std::vector<NamedWarning> warnings;
  int unsupported = 0;
  std::string result;
};

ComparedPlan plan_to_compare(const GraphRun& run, const std::string& model,
                             const std::optional<std::string>& plan) {
  LoadedModel loaded = load_model(model, plan, run.plan_flags);
  loaded.options.backward = loaded.options.backward || run.backward;
  ComparedPlan compared{PlanSettings(loaded, run.look.notation)};
  try {
    const GraphAccount account(program_of(std::move(loaded), {.eager = run.eager}));
    compared.settings.take_mesh_and_roles(account.program);
    compared.memory_bytes = account.estimate.totals.memory_bytes();
    for (const auto& [code, tensor, message] : account.warnings) {
      compared.warnings.push_back(
          {code, tensor == kNoTensor ? "" : account.program.name_of(tensor), message});
    }
    compared.unsupported = length(account.unsupported);
    JsonWriter json(compared.result, JsonLayout::kCompact);
    write_graph_traffic(json, account);
  } catch (const Error& error) {
    throw in_file(error, display_name(plan.value_or(model)));
  }
  return compared;
}

std::vector<std::string> warnings_for_review(const ComparedPlan& before,
                                             const ComparedPlan& after) {
  std::vector<std::string> warnings;
  if (after.unsupported > 0) {
    warnings.push_back(cat("These figures have ", counted(after.unsupported, "operator"),
                           " run replicated, for want of a rule."));
  }
  for (const NamedWarning& warning : after.warnings) {
    const auto is_same = [&](const NamedWarning& old) {
      return old.code == warning.code && old.tensor == warning.tensor;
    };
    if (std::none_of(before.warnings.begin(), before.warnings.end(), is_same)) {
      warnings.push_back(warning.message);
    }
  }
  return warnings;
}

void check_comparison_flags(const GraphRun& run) {
  if (run.list || run.html || run.max_bytes || run.max_memory || !run.why.empty() ||
      !run.tensors.empty() || run.program || run.strict || run.by_module || run.trace ||
      run.observed || run.why_memory) {
    refuse(ErrorCode::kInvalidRequest, {},
           "--against shows what changes, so it does not go with flags that ask about one plan. "
           "Run graph again for those.");
  }
  if (run.model == kStandardInput || (run.plan == kStandardInput && run.against == run.plan)) {
    refuse(ErrorCode::kInvalidRequest, {},
           "--against reads the model twice, so only one of the plans can be standard input.");
  }
}

}  // namespace

Status run_comparison(const GraphRun& run, const Console& console) {
  check_comparison_flags(run);
  const ComparedPlan after = plan_to_compare(run, *run.model, run.plan);
  const ComparedPlan before = plan_to_compare(run, model_path_of(*run.model), run.against);

  GraphChange change =
      change_between(JsonDocument(before.result).root(), JsonDocument(after.result).root());
  change.settings = after.settings.changes_from(before.settings);
  change.warnings = warnings_for_review(before, after);
  // Of a training step, it is peak_bytes over again.
  if (!before.settings.trains() || !after.settings.trains()) {
    change.totals.push_back({"memory_bytes", static_cast<double>(before.memory_bytes),
                             static_cast<double>(after.memory_bytes)});
  }
  if (run.max_growth) limit_growth(change, *run.max_growth);

  print_reply(console, [&](Reply& reply) {
    if (reply.format == Format::kMarkdown) {
      render_graph_change_as_markdown(reply.text, change, run.all);
    } else if (reply.is_text()) {
      render_graph_change(reply.text, reply.style, change, run.all, run.look.width);
    } else {
      write_graph_change(reply.json, change);
    }
  });
  return change.grows_too_much() ? Status::kFailed : Status::kOk;
}

double parse_percentage(std::string_view text) {
  double number = -1;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), number).ptr;
  if (trim(text.substr(static_cast<std::size_t>(end - text.data()))) != "%" ||
      !std::isfinite(number) || number < 0) {
    refuse(ErrorCode::kInvalidRequest, {}, in_quotes(text),
           " is not a percentage, such as 5% or 0%.");
  }
  return number / 100;
}

}  // namespace shardlens
