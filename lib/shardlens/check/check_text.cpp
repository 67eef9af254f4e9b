#include "shardlens/check/check_text.hpp"

#include <algorithm>

#include "shardlens/check/graph_change_text.hpp"
#include "shardlens/json/document.hpp"
#include "shardlens/render/error_text.hpp"
#include "shardlens/render/wrap.hpp"

namespace shardlens {
namespace {

/// JSON that is too long to read is cut, and a list says how long it was.
std::string brief_json(const std::string& json) {
  constexpr int kLongestShown = 160;
  if (json.empty()) return "nothing";
  if (length(json) <= kLongestShown) return json;
  const JsonDocument document(json);
  const std::string whole =
      document.root().is_array() ? cat("a list of ", document.root().items().size(), "; ") : "";
  return cat(wrap_words(json, kLongestShown / 2).front(), " ... (", whole,
             "--format json has it all)");
}

void render_difference(std::string& out, const Style& style, const Difference& difference) {
  const auto& [where, owner, expected, found] = difference;
  style.line(out, owner.empty() ? where : cat(where, " (", owner, ')'), 2, Tone::kAccent);
  style.line(out, cat("- expected ", brief_json(expected)), 4, Tone::kBad);
  style.line(out, cat("+ found    ", brief_json(found)), 4, Tone::kGood);
}

void render_indented_error(std::string& out, const Style& style, const LocatedError& error) {
  std::string text;
  render_error(text, style, error);
  for (std::size_t begin = 0; begin < text.size();) {
    const std::size_t end = text.find('\n', begin) + 1;
    out.append("  ").append(text, begin, end - begin);
    begin = end;
  }
}

/// Whether a graph's change says all that a difference does.
bool shows(const GraphChange& change, const Difference& difference) {
  const std::string& where = difference.where;
  if (where.starts_with("/collectives") || where.starts_with("/totals/by_mesh_dims")) {
    return !change.has_same_collectives();
  }
  return std::any_of(change.totals.begin(), change.totals.end(),
                     [&](const TotalChange& total) { return where == "/totals/" + total.name; });
}

}  // namespace

void render_differences(std::string& out, const Style& style, const Differences& differences) {
  constexpr int kMostShown = 20;
  const int count = length(differences);
  for (int i = 0; i < std::min(count, kMostShown); ++i) {
    render_difference(out, style, differences[i]);
  }
  if (count > kMostShown) {
    style.line(out, cat("and ", count - kMostShown, " more; --format json lists them all"), 2);
  }
}

void render_check_failure(std::string& out, const Style& style, const CheckedCase& failure) {
  style.paint(out, Tone::kBad, "FAIL ");
  style.paint(out, Tone::kStrong,
              cat(failure.file, failure.line > 0 ? cat(':', failure.line) : "",
                  failure.name.empty() ? "" : cat(' ', in_quotes(failure.name))));
  style.line(out, cat(": ", failure.problem));
  Differences differences = failure.differences;
  if (failure.change) {
    render_graph_change(out, style, *failure.change, /*in_full=*/false);
    std::erase_if(differences,
                  [&](const Difference& each) { return shows(*failure.change, each); });
  }
  render_differences(out, style, differences);
  if (failure.error) render_indented_error(out, style, *failure.error);
  out += '\n';
}

void render_check_totals(std::string& out, const Style& style, std::int64_t passed,
                         std::int64_t failed) {
  style.line(out, cat(passed, " passed, ", failed, " failed"), 0,
             failed == 0 ? Tone::kGood : Tone::kBad);
}

}  // namespace shardlens
