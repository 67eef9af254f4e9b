#include "shardlens/run/graph_run.hpp"

#include <array>
#include <charconv>
#include <filesystem>

#include "shardlens/formats/graph_result_json.hpp"
#include "shardlens/formats/model_files.hpp"
#include "shardlens/formats/time_json.hpp"
#include "shardlens/import/stablehlo/compiled.hpp"
#include "shardlens/json/files.hpp"
#include "shardlens/model/names.hpp"
#include "shardlens/planner/planner.hpp"
#include "shardlens/render/graph_text.hpp"
#include "shardlens/render/html_report.hpp"
#include "shardlens/render/model_listing_text.hpp"
#include "shardlens/run/comparison.hpp"
#include "shardlens/run/emission.hpp"
#include "shardlens/run/planning.hpp"
#include "shardlens/run/report_file.hpp"

namespace shardlens {
namespace {

/// A pattern stands for the tensors that it matches or, if there are none, for the operators.
void find_why_subjects(const Model& model, const std::vector<std::string>& patterns,
                       GraphQuestions& questions) {
  if (patterns.empty()) return;
  NameIndex tensors(model);
  NameIndex ops;
  for (const ModelOp& op : model.ops) ops.add(op.name);
  for (const std::string& pattern : patterns) {
    std::vector<int> ids = tensors.matching(pattern).ids;
    std::vector<int>& subjects = ids.empty() ? questions.why_ops : questions.why;
    if (ids.empty()) ids = ops.matching(pattern).ids;
    if (ids.empty()) refuse_unmatched(tensors, pattern);
    subjects.insert(subjects.end(), ids.begin(), ids.end());
  }
  for (std::vector<int>* subjects : {&questions.why, &questions.why_ops}) {
    std::sort(subjects->begin(), subjects->end());
    subjects->erase(std::unique(subjects->begin(), subjects->end()), subjects->end());
  }
}

std::vector<int> collectives_asked_about(const GraphAccount& account,
                                         const GraphQuestions& questions) {
  std::vector<int> all;
  const auto add = [&](const std::vector<int>& some) {
    all.insert(all.end(), some.begin(), some.end());
  };
  for (const TensorId id : questions.why) add(account.wiring.collectives_on(id));
  for (const OpId op : questions.why_ops) add(account.wiring.collectives_around(op));
  return all;
}

GraphQuestions questions_of(const GraphRun& run, const GraphAccount& account,
                            PlannerOptions options) {
  const Model& model = account.program.model;
  const Totals& totals = account.estimate.totals;
  GraphQuestions questions{.program = run.program,
                           .by_module = run.by_module,
                           .why_memory = run.why_memory,
                           .in_full = run.all};
  if (!run.tensors.empty()) questions.tensors = tensors_matching_any(model, run.tensors);
  find_why_subjects(model, run.why, questions);
  questions.remedies = find_remedies(account, collectives_asked_about(account, questions), options);
  if (run.observed) {
    const std::string text = read_text_file(*run.observed);
    const std::string name = display_name(*run.observed);
    questions.observed =
        judge_observed(account.program, read_compiled_collectives({.text = text, .file = name}));
  }
  if (model.takes_constraints && !account.program.used_dims.empty()) {
    questions.constraints = constraints_for(account.program);
  }
  if (run.max_bytes) questions.budgets.push_back(bytes_budget(totals, *run.max_bytes));
  if (run.max_memory) questions.budgets.push_back(memory_budget(totals, *run.max_memory));
  if (std::exchange(options.eager, false)) {
    questions.searched = estimate_of(plan_program(model, options)).totals;
  }
  return questions;
}

bool asks_about_program(const GraphRun& run) {
  return run.html || run.trace || run.max_bytes || run.max_memory || !run.why.empty() ||
         !run.tensors.empty() || run.observed || run.eager || run.program || run.by_module ||
         run.why_memory;
}

void print_model_listing(const GraphRun& run, const Console& console) {
  if (asks_about_program(run) || run.strict) {
    refuse(ErrorCode::kInvalidRequest, {},
           "--list lays nothing out, so it goes with no flag but those of a plan and --format.");
  }
  const Model model = load_model(*run.model, run.plan, run.plan_flags, UnfixedSizes::kKeep).model;
  print_reply(console, [&](Reply& reply) {
    reply.is_text() ? render_model_listing(reply.text, reply.style, model)
                    : write_model_listing(reply.json, model);
  });
}

Program program_in_file(LoadedModel loaded, const PlannerOptions& options,
                        const std::string& path) {
  try {
    return program_of(std::move(loaded), options);
  } catch (const Error& error) {
    throw in_file(error, display_name(path));
  }
}

Status run_emission(const GraphRun& run, EmitTarget target, const Console& console) {
  if (asks_about_program(run) || run.against || run.max_growth || run.list ||
      console.format == Format::kMarkdown) {
    refuse(ErrorCode::kInvalidRequest, {}, "--emit prints only code, so it goes with no flag but ",
           "those of a plan, --strict and --format json.");
  }
  LoadedModel loaded = load_model(*run.model, run.plan, run.plan_flags);
  loaded.options.backward = loaded.options.backward || run.backward;
  const Program program = program_in_file(std::move(loaded), {}, *run.model);
  if (print_emitted(target, program, console) || !run.strict) return Status::kOk;
  if (console.format == Format::kText) {
    console.err(cat("--strict: ", name_of(target), " cannot express all of this plan.\n"));
  }
  return Status::kFailed;
}

}  // namespace

Status run_graph(const GraphRun& run, const Console& console) {
  if (run.emit) return run_emission(run, *run.emit, console);
  if (run.against) return run_comparison(run, console);
  if (run.max_growth || console.format == Format::kMarkdown) {
    refuse(ErrorCode::kInvalidRequest, {}, run.max_growth ? "--max-growth" : "--format markdown",
           " is for comparing two plans. Add --against OLD.");
  }
  if (run.list) {
    print_model_listing(run, console);
    return Status::kOk;
  }
  std::optional<ReportFile> html;
  if (run.html) html.emplace(ReportKind::kHtml, *run.html);
  std::optional<ReportFile> trace;
  if (run.trace) trace.emplace(ReportKind::kTrace, *run.trace);
  if (html && trace && html->replaces_results() && trace->replaces_results()) {
    refuse(ErrorCode::kInvalidRequest, {}, "--html and --trace cannot both go to standard output.");
  }
  LoadedModel loaded = load_model(*run.model, run.plan, run.plan_flags);
  if (trace && !loaded.model.machine) {
    refuse(ErrorCode::kInvalidRequest, {}, "--trace needs a machine to time the step on. Add ",
           "--machine h100, or another that `shardlens machines` lists.");
  }
  console.log("read ", counted(length(loaded.model.ops), "operator"), " from ", *run.model);
  if (run.why_memory && !loaded.model.train) {
    refuse(ErrorCode::kInvalidRequest, {},
           "--why-memory explains the peak of a training step. Add --train.");
  }
  loaded.options.backward = loaded.options.backward || run.backward;
  const PlannerOptions options{.eager = run.eager};
  const GraphAccount account(program_in_file(std::move(loaded), options, *run.model));
  const GraphQuestions questions = questions_of(run, account, options);
  if (html) {
    html->write(console,
                html_report(account, std::filesystem::path(*run.model).filename().string()));
  }
  if (trace) trace->write(console, trace_of(account.program));
  if (!(html && html->replaces_results()) && !(trace && trace->replaces_results())) {
    print_reply(console, [&](Reply& reply) {
      reply.is_text() ? render_graph(reply.text, reply.style, account, questions, run.look)
                      : write_graph_result(reply.json, account, questions, run.look.notation);
    });
  }
  const bool within_budgets = std::all_of(questions.budgets.begin(), questions.budgets.end(),
                                          [](const Budget& budget) { return budget.holds(); });
  const bool is_clean = account.warnings.empty() && account.unsupported.empty();
  if (run.strict && !is_clean && console.format == Format::kText) {
    console.err("--strict: there are warnings or unsupported operators.\n");
  }
  return within_budgets && (is_clean || !run.strict) ? Status::kOk : Status::kFailed;
}

Size parse_byte_count(std::string_view text) {
  constexpr std::array<std::pair<std::string_view, Size>, 10> kUnits{{{"", 1},
                                                                      {"B", 1},
                                                                      {"KiB", Size{1} << 10},
                                                                      {"MiB", Size{1} << 20},
                                                                      {"GiB", Size{1} << 30},
                                                                      {"TiB", Size{1} << 40},
                                                                      {"kB", 1'000},
                                                                      {"MB", 1'000'000},
                                                                      {"GB", 1'000'000'000},
                                                                      {"TB", 1'000'000'000'000}}};
  constexpr double kPastLargestSize = 0x1p63;
  double number = -1;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), number).ptr;
  const std::string_view unit = trim(text.substr(static_cast<std::size_t>(end - text.data())));
  for (const auto& [name, bytes] : kUnits) {
    const double count = number * static_cast<double>(bytes);
    if (equal_ignoring_case(unit, name) && count >= 0 && count < kPastLargestSize) {
      return static_cast<Size>(count);
    }
  }
  refuse(ErrorCode::kInvalidRequest, {}, in_quotes(text),
         " is not a count of bytes, such as 4096, 192MiB or 1.5GB.");
}

}  // namespace shardlens
