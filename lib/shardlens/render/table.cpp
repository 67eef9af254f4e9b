#include "shardlens/render/table.hpp"

#include <algorithm>
#include <limits>

#include "shardlens/core/small_vector.hpp"
#include "shardlens/core/text.hpp"
#include "shardlens/render/wrap.hpp"

namespace shardlens {
namespace {

constexpr int kColumnGap = 2;
/// A longer cell pushes its own row out, instead of padding every other row to match.
constexpr int kWidestAlignedCell = 200;

}  // namespace

Table::Table(const Style& style, const std::vector<std::string_view>& headings)
    : style_(style), has_headings_(!headings.empty()) {
  if (has_headings_) row();
  for (const std::string_view heading : headings) cell(heading, Tone::kFaint);
}

Table& Table::align_right(int column) {
  right_aligned_.push_back(column);
  return *this;
}

Table& Table::row() {
  rows_.emplace_back();
  return *this;
}

Table& Table::cell(std::string_view text, Tone tone) {
  rows_.back().cells.emplace_back();
  return extend(text, tone);
}

Table& Table::extend(std::string_view text, Tone tone) {
  style_.paint(rows_.back().cells.back(), tone, text);
  return *this;
}

Table& Table::note(std::string_view text, Tone tone) {
  rows_.back().note_tone = tone;
  rows_.back().note = printable(text);
  return *this;
}

Table& Table::below(std::string_view text) {
  rows_.back().below = text;
  return *this;
}

std::vector<int> Table::column_widths() const {
  std::vector<int> widths;
  for (const Row& row : rows_) {
    widths.resize(std::max(widths.size(), row.cells.size()));
    for (int column = 0; column < length(row.cells); ++column) {
      const int width = display_width(row.cells[column]);
      if (width <= kWidestAlignedCell) widths[column] = std::max(widths[column], width);
    }
  }
  return widths;
}

int Table::width() const {
  int total = -kColumnGap;
  for (const int width : column_widths()) total += width + kColumnGap;
  return total;
}

void Table::write(std::string& out, int indent, std::optional<int> window) const {
  const std::vector<int> widths = column_widths();
  const int room =
      window ? *window - indent - width() - kColumnGap : std::numeric_limits<int>::max();
  const auto note_fits = [&](const Row& row) { return display_width(row.note) <= room; };
  const bool all_move = has_headings_ && !rows_.front().note.empty() &&
                        !std::all_of(rows_.begin(), rows_.end(), note_fits);
  int sharing_note = 0;
  for (const Row& row : rows_) {
    int spaces = indent;
    const std::size_t start = out.size();
    for (int column = 0; column < length(row.cells); ++column) {
      const std::string& cell = row.cells[column];
      const int padding = std::max(0, widths[column] - display_width(cell));
      const bool right = std::count(right_aligned_.begin(), right_aligned_.end(), column) > 0;
      if (right) spaces += padding;
      if (!cell.empty()) {
        out.append(static_cast<std::size_t>(spaces), ' ').append(cell);
        spaces = 0;
      }
      spaces += kColumnGap + (right ? 0 : padding);
    }
    const bool note_moves = !row.note.empty() && (all_move || !note_fits(row));
    if (!row.note.empty() && !note_moves) {
      style_.paint(out.append(static_cast<std::size_t>(spaces), ' '), row.note_tone, row.note);
    }
    if (out.size() > start || !note_moves) out += '\n';
    if (!row.below.empty()) {
      write_wrapped(out, style_, row.below, {indent + 2, Tone::kPlain, window});
    }
    if (!note_moves || (has_headings_ && &row == &rows_.front())) continue;
    ++sharing_note;
    if (&row != &rows_.back() && std::next(&row)->note == row.note) continue;
    const std::string whose = sharing_note == 1 ? "" : cat("these ", sharing_note, ": ");
    write_wrapped(out, style_, whose + row.note, {indent + 2, row.note_tone, window});
    sharing_note = 0;
  }
}

}  // namespace shardlens
