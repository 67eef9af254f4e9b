#include "shardlens/run/plan_run.hpp"

#include <filesystem>

#include "shardlens/formats/machine_json.hpp"
#include "shardlens/formats/search_json.hpp"
#include "shardlens/planner/planner.hpp"
#include "shardlens/render/html_report.hpp"
#include "shardlens/render/search_text.hpp"
#include "shardlens/run/emission.hpp"
#include "shardlens/run/pipeline.hpp"
#include "shardlens/run/report_file.hpp"

namespace shardlens {
namespace {

void look_for_way_out(const PlannedJob& planned, int threads, const Console& console,
                      SearchReport& report) {
  if (console.status) console.status("Nothing fits; looking for what would");
  SearchResult smallest =
      search_plans(planned.job(), {.goal = SearchGoal::kSmallest, .top = 1, .threads = threads});
  if (smallest.plans.empty()) return;
  report.nearest = std::move(smallest.plans[0]);
  std::vector<Machine> machines;
  for (const std::string_view name : machine_names()) machines.push_back(machine_named(name));
  std::optional<PlannedJob> other;
  const auto changed = [&](const JobChange& change) -> std::optional<Job> {
    try {
      return other.emplace(planned, planned.terms().changed(change)).job();
    } catch (const Error&) {
      // An export of a fixed length, say, cannot be given another.
      return std::nullopt;
    }
  };
  report.advice = find_advice(planned.job(), machines, changed, threads);
}

/// Emits the best of the plans from `pick` on that the target can start. If there is none, it is
/// refused as the first of them is.
void emit_from(int pick, EmitTarget target, const SearchReport& report, const Console& console) {
  std::optional<Error> refusal;
  for (int rank = pick; rank <= length(report.result.plans); ++rank) {
    const Program program = plan_step(report.job.model_under(report.result.plans[rank - 1].setup));
    try {
      print_emitted(target, program, console);
    } catch (const Error& error) {
      if (!refusal) refusal = error;
      continue;
    }
    if (!refusal) return;
    return console.err(cat("This is plan ", rank, ", the best that ", name_of(target),
                           " can start. For plan 1: ", printable(refusal->what()), '\n'));
  }
  throw Error(refusal.value());
}

void print_pick(int pick, std::optional<EmitTarget> target, const SearchReport& report,
                const Console& console) {
  const std::vector<RatedPlan>& plans = report.result.plans;
  if (pick > length(plans)) {
    refuse(ErrorCode::kInvalidRequest, {}, "--pick is ", pick, ", but only ",
           plans.size() == 1 ? "one plan fits." : cat(plans.size(), " plans fit."));
  }
  if (target) return emit_from(pick, *target, report, console);
  const Setup& setup = plans[pick - 1].setup;
  Console as_json = console;
  if (console.format == Format::kText) as_json.format = Format::kJson;
  print_reply(as_json, [&](Reply& reply) { report.write_plan(reply.json, setup); });
}

}  // namespace

Status run_plan(const PlanRun& run, const Console& console) {
  const std::optional<int> pick = run.emit ? run.pick.value_or(1) : run.pick;
  std::optional<ReportFile> html;
  if (run.html) html.emplace(ReportKind::kHtml, *run.html);
  if (pick && html && html->replaces_results()) {
    refuse(ErrorCode::kInvalidRequest, {}, "--html and ", run.emit ? "--emit" : "--pick",
           " cannot both go to standard output. Give --html the name of a file.");
  }
  const PlannedJob planned(run.model, run.plan, run.terms);
  SearchOptions options{.top = run.pick.value_or(run.top),
                        .threads = run.jobs == 0 ? usable_processors() : run.jobs,
                        .exhaustive = run.exhaustive,
                        .bounds_the_rest = html.has_value()};
  if (console.status) {
    options.progress = [&](const SearchResult& so_far) {
      console.status(cat(counted(so_far.solved + so_far.rated, "plan"), " tried, ",
                         so_far.plans.size(), " of the best ", options.top, " found"));
    };
    options.progress({});
  }
  SearchReport report{planned.job(), planned.assumptions(),
                      std::bind_front(&PlannedJob::write_plan, &planned),
                      search_plans(planned.job(), options)};
  console.log("solved the layers of ", counted(report.result.solved, "plan"), ", and worked out ",
              report.result.rated, " in full");
  const bool fits = !report.result.plans.empty();
  if (!fits) look_for_way_out(planned, options.threads, console, report);
  const Status status = fits ? Status::kOk : Status::kFailed;
  if (html) {
    html->write(console, html_report(report, std::filesystem::path(run.model).filename().string()));
    if (html->replaces_results()) return status;
  }
  if (pick && fits) {
    for (const std::string& assumption : planned.assumptions()) console.err(assumption + '\n');
    print_pick(*pick, run.emit, report, console);
  } else if (pick && console.format == Format::kText) {
    // Standard output is usually a plan's file here.
    std::string text;
    render_search(text, console.error_style, report, std::nullopt);
    console.err(text);
  } else {
    print_reply(console, [&](Reply& reply) {
      reply.is_text() ? render_search(reply.text, reply.style, report, run.width)
                      : write_search_report(reply.json, report);
    });
  }
  return status;
}

}  // namespace shardlens
