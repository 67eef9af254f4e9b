#include "shardlens/check/graph_change_text.hpp"

#include <algorithm>
#include <cmath>

#include "shardlens/render/name_text.hpp"
#include "shardlens/render/table.hpp"
#include "shardlens/render/wrap.hpp"

namespace shardlens {
namespace {

constexpr int kMostChangedRows = 24;
constexpr int kChangeIndent = 2;
constexpr std::string_view kConsumerHeading = "consumer";
constexpr std::string_view kReasonHeading = "reason";

struct ChangeCell {
  std::string text;
  /// It holds words from a model or a plan.
  bool is_users = false;
  Tone tone = Tone::kPlain;
};

/// A table, before it is text or Markdown.
struct ChangeTable {
  std::vector<std::string_view> headings;
  std::vector<int> right_aligned;
  std::vector<std::vector<ChangeCell>> rows;
  int left_out = 0;
};

std::string times_over(int count, const std::string& text) {
  return count > 1 ? cat(count, " x ", text) : text;
}

std::optional<std::string> range_of(const FoldedName& name, int count) {
  const std::optional<NameRange> range = NameRange::of(name.first, name.last, count);
  return range ? std::optional(range->text()) : std::nullopt;
}

std::string label_of(const FoldedName& name, int count) {
  return range_of(name, count).value_or(name.first);
}

std::string from_to(const std::string& before, const std::string& after) {
  return before == after ? after : cat(before, " -> ", after);
}

/// To a tenth of a per cent.
std::string percentage_text(double share) { return cat(std::round(share * 1000) / 10, '%'); }

std::string total_text(const TotalChange& total, std::optional<double> figure) {
  constexpr double kLargestWhole = 0x1p62;
  if (!figure) return "-";
  const std::string& name = total.name;
  if (total.is_flag) return *figure > 0 ? "yes" : "no";
  if (name.ends_with("flops")) return human_flops(*figure);
  if (name == "seconds") return human_seconds(*figure);
  if (name == "mfu") return percentage_text(*figure);
  if (std::abs(*figure) >= kLargestWhole) return cat(*figure);
  const Size whole = std::llround(*figure);
  return name.find("bytes") != std::string::npos ? human_bytes(whole) : cat(whole);
}

std::string growth_text(const TotalChange& total) {
  constexpr double kLeastShown = 0.0005;
  if (!total.before || !total.after || total.after == total.before) return "";
  if (total.is_flag) return *total.after > 0 ? "now" : "no longer";
  if (*total.before == 0) return "new";
  const double share = *total.after / *total.before - 1;
  if (std::abs(share) < kLeastShown) return share > 0 ? "+<0.1%" : "-<0.1%";
  return cat(share > 0 ? "+" : "", percentage_text(share));
}

ChangeTable table_of_settings(const GraphChange& change) {
  ChangeTable table{{"plan", "before", "after"}};
  for (const auto& [name, before, after, count] : change.settings) {
    const auto cell = [](const std::string& text) {
      return text.empty() ? ChangeCell{"not set"} : ChangeCell{text, true};
    };
    table.rows.push_back({{range_of(name, count).value_or(times_over(count, name.first)), true},
                          cell(before),
                          cell(after)});
  }
  return table;
}

std::string bytes_text(const ChangedCollective& each) {
  const std::string now = human_bytes(each.use.bytes);
  if (!each.earlier_use || each.earlier_use->bytes == each.use.bytes) {
    return times_over(each.count, now);
  }
  const std::string both = cat(human_bytes(each.earlier_use->bytes), " -> ", now);
  return times_over(each.count, each.count > 1 ? cat('(', both, ')') : both);
}

ChangeTable table_of_collectives(const std::vector<ChangedCollective>& collectives,
                                 std::string_view heading, Tone tone) {
  ChangeTable table{{heading, "over", "phase", "tensor", kConsumerHeading, "bytes"}, {5}};
  for (const ChangedCollective& each : collectives) {
    const CollectiveUse& use = each.use;
    const CollectiveUse earlier = each.earlier_use.value_or(use);
    // The earlier consumer takes much room, so it is shown only if nothing else differs.
    const bool is_only_moved = earlier.phase == use.phase && earlier.bytes == use.bytes;
    const std::string consumer = label_of(use.consumer, each.count);
    auto& row = table.rows.emplace_back(std::vector<ChangeCell>{
        {each.kind, true, tone},
        {each.over, true},
        {from_to(earlier.phase, use.phase), true},
        {label_of(each.tensor, each.count), true},
        {is_only_moved ? from_to(label_of(earlier.consumer, each.count), consumer) : consumer,
         true},
        {bytes_text(each)}});
    // Most reasons end with their line.
    const bool has_line = each.reason.find(each.source) != std::string::npos;
    const std::string cause = has_line ? each.reason : cat(each.source, ": ", each.reason);
    if (cause.empty()) continue;
    row.push_back({cause, true});
    if (table.headings.size() < row.size()) table.headings.push_back(kReasonHeading);
  }
  return table;
}

ChangeTable table_of_totals(const GraphChange& change) {
  ChangeTable table{{"total", "before", "after", "change"}, {1, 2, 3}};
  for (const TotalChange& total : change.totals) {
    // Those by mesh dim have the plan's names in them.
    table.rows.push_back(
        {{total.name, true},
         {total_text(total, total.before)},
         {total_text(total, total.after)},
         {growth_text(total), false, total.exceeds ? Tone::kBad : Tone::kChanged}});
  }
  return table;
}

std::vector<ChangeTable> tables_of_change(const GraphChange& change, bool in_full) {
  std::vector<ChangeTable> tables{table_of_settings(change),
                                  table_of_collectives(change.gained, "gained", Tone::kBad),
                                  table_of_collectives(change.lost, "lost", Tone::kGood),
                                  table_of_collectives(change.changed, "changed", Tone::kChanged)};
  std::erase_if(tables, [](const ChangeTable& table) { return table.rows.empty(); });
  for (ChangeTable& table : tables) {
    if (in_full || length(table.rows) <= kMostChangedRows) continue;
    table.left_out = length(table.rows) - kMostChangedRows;
    table.rows.resize(kMostChangedRows);
  }
  tables.push_back(table_of_totals(change));
  return tables;
}

std::string headline_of(const GraphChange& change) {
  const auto count = [](const std::vector<ChangedCollective>& collectives) {
    int all = 0;
    for (const ChangedCollective& each : collectives) all += each.count;
    return all;
  };
  if (change.has_same_collectives()) return "The collectives are the same.";
  return cat(counted(count(change.gained), "collective"), " gained, ", count(change.lost), " lost",
             change.changed.empty() ? "" : cat(", ", count(change.changed), " changed"), '.');
}

/// Empty if growth is not limited.
std::string growth_verdict(const GraphChange& change) {
  if (!change.max_growth) return "";
  std::vector<std::string_view> grown;
  std::vector<std::string_view> one_sided;
  bool stops_fitting = false;
  for (const TotalChange& total : change.totals) {
    stops_fitting = stops_fitting || (total.exceeds && total.is_flag);
    if (total.exceeds && !total.is_flag) grown.emplace_back(total.name);
    if (total.is_cost() && (!total.before || !total.after)) one_sided.emplace_back(total.name);
  }
  const std::string limit = cat(std::round(*change.max_growth * 1e8) / 1e6, '%');
  return cat(stops_fitting ? "The step no longer fits. " : "",
             grown.empty() ? cat("No cost grows by more than ", limit)
                           : cat("Grown by more than ", limit, ": ", join(grown)),
             one_sided.empty() ? "" : cat(". Only one plan has ", join(one_sided, " and ")), '.');
}

std::string left_out_text(const ChangeTable& table) {
  return cat("and ", table.left_out, " more; --format json lists them all");
}

std::string code_span(std::string_view text) {
  std::size_t ticks = 0;
  std::size_t most_ticks = 0;
  for (const char c : text) {
    ticks = c == '`' ? ticks + 1 : 0;
    most_ticks = std::max(most_ticks, ticks);
  }
  const std::string fence(most_ticks + 1, '`');
  const std::string_view gap = most_ticks > 0 ? " " : "";
  return cat(fence, gap, printable(text), gap, fence);
}

std::string markdown_cell(const ChangeCell& cell) {
  if (!cell.is_users || cell.text.empty()) return cell.text;
  std::string text;
  for (const char c : code_span(cell.text)) append_all(text, c == '|' ? "\\" : "", c);
  return text;
}

void write_use(JsonWriter& json, const CollectiveUse& use) {
  json.member("phase", use.phase).key("consumer");
  use.consumer.first.empty() ? json.null() : json.value(use.consumer.first);
  json.member("bytes", use.bytes);
}

void write_changed_collectives(JsonWriter& json,
                               const std::vector<ChangedCollective>& collectives) {
  json.begin_array();
  for (const ChangedCollective& each : collectives) {
    json.begin_inline_object().member("kind", each.kind).member("over", each.over);
    write_use(json.member("tensor", each.tensor.first), each.use);
    json.member("count", each.count).member("reason", each.reason);
    if (!each.source.empty()) json.member("source", each.source);
    if (each.earlier_use) {
      write_use(json.key("before").begin_object(), *each.earlier_use);
      json.end_object();
    }
    json.end_object();
  }
  json.end_array();
}

void write_figure(JsonWriter& json, const TotalChange& total, std::optional<double> figure) {
  if (!figure) {
    json.null();
  } else if (total.is_flag) {
    json.value(*figure > 0);
  } else if (*figure == std::floor(*figure) && std::abs(*figure) < 0x1p62) {
    json.value(static_cast<Size>(*figure));
  } else {
    json.value(*figure);
  }
}

Table aligned(const Style& style, const ChangeTable& rows) {
  std::vector<std::string_view> headings = rows.headings;
  const bool has_reasons = std::erase(headings, kReasonHeading) > 0;
  Table table(style, headings);
  if (has_reasons) table.note(kReasonHeading);
  for (const int column : rows.right_aligned) table.align_right(column);
  for (const std::vector<ChangeCell>& row : rows.rows) {
    table.row();
    for (int column = 0; column < length(row); ++column) {
      const ChangeCell& cell = row[column];
      column < length(headings) ? table.cell(cell.text, cell.tone) : table.note(cell.text);
    }
  }
  return table;
}

/// A table of collectives gives up its consumers first, and then the middle of its tensors' names.
void fit_to_window(ChangeTable& table, int window) {
  constexpr int kShortestName = 36;
  const auto excess = [&] { return kChangeIndent + aligned(Style(), table).width() - window; };
  const auto consumers = std::find(table.headings.begin(), table.headings.end(), kConsumerHeading);
  if (consumers == table.headings.end() || excess() <= 0) return;
  const auto column = consumers - table.headings.begin();
  table.headings.erase(consumers);
  for (int& each : table.right_aligned) --each;
  int longest = 0;
  for (std::vector<ChangeCell>& row : table.rows) {
    row.erase(row.begin() + column);
    longest = std::max(longest, display_width(row[column - 1].text));
  }
  const int most = std::max(kShortestName, longest - excess());
  for (std::vector<ChangeCell>& row : table.rows) {
    row[column - 1].text = shortened_name(row[column - 1].text, most);
  }
}

}  // namespace

void render_graph_change(std::string& out, const Style& style, const GraphChange& change,
                         bool in_full, std::optional<int> window) {
  style.line(out, headline_of(change), kChangeIndent, Tone::kStrong);
  for (ChangeTable& table : tables_of_change(change, in_full)) {
    if (window && !in_full) fit_to_window(table, *window);
    aligned(style, table).write(out += '\n', kChangeIndent, window);
    if (table.left_out > 0) style.line(out, left_out_text(table), kChangeIndent);
  }
  if (!change.warnings.empty()) out += '\n';
  for (const std::string& warning : change.warnings) {
    write_wrapped(out, style, cat("warning: ", warning), {kChangeIndent, Tone::kChanged, window});
  }
  if (const std::string verdict = growth_verdict(change); !verdict.empty()) {
    out += '\n';
    style.line(out, verdict, kChangeIndent, change.grows_too_much() ? Tone::kBad : Tone::kGood);
  }
}

void render_graph_change_as_markdown(std::string& out, const GraphChange& change, bool in_full) {
  const std::string verdict = growth_verdict(change);
  append_all(out, "**", headline_of(change), verdict.empty() ? "" : " ", verdict, "**\n");
  for (const ChangeTable& table : tables_of_change(change, in_full)) {
    append_all(out, "\n| ", join(table.headings, " | "), " |\n|");
    for (int column = 0; column < length(table.headings); ++column) {
      const auto& right = table.right_aligned;
      out += std::find(right.begin(), right.end(), column) == right.end() ? " --- |" : " ---: |";
    }
    for (const std::vector<ChangeCell>& row : table.rows) {
      out += "\n|";
      for (const ChangeCell& cell : row) append_all(out, ' ', markdown_cell(cell), " |");
    }
    out += '\n';
    if (table.left_out > 0) append_all(out, '\n', left_out_text(table), '\n');
  }
  if (!change.warnings.empty()) out += '\n';
  for (const std::string& warning : change.warnings) {
    append_all(out, "- Warning: ", code_span(warning), '\n');
  }
}

void write_graph_change(JsonWriter& json, const GraphChange& change) {
  json.begin_object().key("plan").begin_array();
  for (const auto& [name, before, after, count] : change.settings) {
    json.begin_inline_object().member("name", name.first).key("before");
    before.empty() ? json.null() : json.value(before);
    after.empty() ? json.key("after").null() : json.member("after", after);
    json.member("count", count).end_object();
  }
  write_changed_collectives(json.end_array().key("gained"), change.gained);
  write_changed_collectives(json.key("lost"), change.lost);
  write_changed_collectives(json.key("changed"), change.changed);
  json.key("warnings").array(change.warnings).key("totals").begin_object();
  for (const TotalChange& total : change.totals) {
    json.key(total.name).begin_inline_object();
    write_figure(json.key("before"), total, total.before);
    write_figure(json.key("after"), total, total.after);
    if (total.exceeds) json.member("exceeds", true);
    json.end_object();
  }
  json.end_object();
  if (change.max_growth) {
    json.member("max_growth", *change.max_growth).member("holds", !change.grows_too_much());
  }
  json.end_object();
}

}  // namespace shardlens
