#include "shardlens/render/search_text.hpp"

#include <algorithm>

#include "shardlens/explain/graph/search_text.hpp"
#include "shardlens/explain/graph/time_text.hpp"
#include "shardlens/render/table.hpp"
#include "shardlens/render/wrap.hpp"

namespace shardlens {
namespace {

class SearchPage {
 public:
  SearchPage(std::string& out, const Style& style, const SearchReport& report,
             std::optional<int> width)
      : out_(out),
        style_(style),
        report_(report),
        job_(report.job),
        result_(report.result),
        width_(width) {}

  void write() {
    line(cat(job_.devices, " x ", job_.machine.name, ", a batch of ", job_.batch,
             job_.outline.takes_tokens ? cat(" x ", job_.outline.sequence) : ""),
         0, Tone::kStrong);
    for (const std::string& assumption : report_.assumptions) {
      line(assumption, 0, Tone::kChanged);
    }
    out_ += '\n';
    result_.plans.empty() ? write_failure() : write_best();
    write_dropped();
    out_ += '\n';
    line(fixed_text(job_.train), 0, Tone::kFaint);
    if (!result_.plans.empty()) {
      line("These are estimates. --pick N prints a plan, which `graph --plan` explains.", 0,
           Tone::kFaint);
    }
  }

 private:
  void line(std::string_view text, int indent = 0, Tone tone = Tone::kPlain) {
    write_wrapped(out_, style_, text, {indent, tone, width_});
  }

  [[nodiscard]] std::vector<std::string> table_of(std::span<const RatedPlan> plans,
                                                  bool with_limits) const {
    Table table(style_, {"", "mesh", "step", "MFU", "memory", with_limits ? "limited by" : ""});
    table.align_right(2).align_right(3).align_right(4);
    for (int i = 0; i < length(plans); ++i) {
      const RatedPlan& plan = plans[i];
      const StepTime& time = plan.time;
      table.row().cell(time.fits ? cat(i + 1, plan.is_close ? "~" : "") : "-", Tone::kFaint);
      table.cell(cat(plan.setup.mesh), Tone::kAccent);
      table.cell(human_seconds(time.seconds), Tone::kStrong).cell(percent_text(time.mfu));
      table.cell(human_bytes(time.needed_bytes), time.fits ? Tone::kPlain : Tone::kBad);
      if (with_limits) table.cell(limit_of(time.split, plan.setup.mesh).name);
    }
    std::string text;
    table.write(text);
    std::vector<std::string> rows;
    for (std::size_t at = 0; at < text.size(); at += rows.back().size()) {
      rows.push_back(text.substr(at, text.find('\n', at) + 1 - at));
    }
    return rows;
  }

  void write_plans(std::span<const RatedPlan> plans) {
    std::vector<std::string> rows = table_of(plans, true);
    const bool is_narrow = width_ && std::any_of(rows.begin(), rows.end(), [&](const auto& row) {
                             return display_width(row.substr(0, row.size() - 1)) > *width_;
                           });
    if (is_narrow) rows = table_of(plans, false);
    constexpr int kUnderMesh = 8;
    out_ += rows[0];
    for (int i = 0; i < length(plans); ++i) {
      const RatedPlan& plan = plans[i];
      out_ += rows[i + 1];
      const std::string limit = "; limited by " + limit_of(plan.time.split, plan.setup.mesh).name;
      line(options_text(plan.setup) + (is_narrow ? limit : ""), kUnderMesh, Tone::kFaint);
    }
  }

  void write_best() {
    const std::vector<RatedPlan>& plans = result_.plans;
    write_plans(plans);
    if (plans.size() < 2 || !plans[1].is_close) return;
    out_ += '\n';
    line(cat("~ is within ", percent_text(margin_of_doubt(plans[0].time)),
             " of the first: too close for the estimate to tell apart."));
  }

  void write_failure() {
    if (!report_.nearest) return line("No plan can run.", 0, Tone::kBad);
    line("No plan fits. The nearest:", 0, Tone::kBad);
    out_ += '\n';
    write_plans({&*report_.nearest, 1});
    out_ += '\n';
    if (report_.advice.empty()) {
      return line("No one change of devices, machine, sequence or kernels makes a plan fit.");
    }
    line("A plan fits with any one of:");
    for (const Advice& advice : report_.advice) {
      line(cat(change_text(advice.change), " (in ", human_bytes(advice.needed_bytes), ')'), 2,
           Tone::kGood);
    }
  }

  void write_dropped() {
    if (result_.dropped.empty()) return;
    const Size dropped = result_.candidates - length(result_.plans);
    out_ += '\n';
    line(cat("Dropped, ", dropped, " of ", result_.candidates,
             result_.compares_meshes ? " meshes:" : " plans on this mesh:"));
    const int digits = length(cat(result_.dropped[0].count));
    for (const auto& [reason, count] : result_.dropped) {
      line(cat(count, ' ', reason), 2 + digits - length(cat(count)));
    }
  }

  std::string& out_;
  const Style& style_;
  const SearchReport& report_;
  const Job& job_;
  const SearchResult& result_;
  std::optional<int> width_;
};

}  // namespace

void render_search(std::string& out, const Style& style, const SearchReport& report,
                   std::optional<int> width) {
  SearchPage(out, style, report, width).write();
}

}  // namespace shardlens
