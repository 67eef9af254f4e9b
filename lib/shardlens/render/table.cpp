#include "shardlens/render/table.hpp"

#include <algorithm>

#include "shardlens/core/small_vector.hpp"

namespace shardlens {

Table::Table(const Style& style, const std::vector<std::string_view>& headings) : style_(style) {
  if (!headings.empty()) row();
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
  rows_.back().emplace_back();
  return extend(text, tone);
}

Table& Table::extend(std::string_view text, Tone tone) {
  style_.paint(rows_.back().back(), tone, text);
  return *this;
}

void Table::write(std::string& out, int indent) const {
  // A longer cell pushes its own row out, instead of padding every other row to match.
  constexpr int kWidestAlignedCell = 200;
  constexpr int kGap = 2;
  std::vector<int> widths;
  for (const auto& cells : rows_) {
    widths.resize(std::max(widths.size(), cells.size()));
    for (int column = 0; column < length(cells); ++column) {
      const int width = display_width(cells[column]);
      if (width <= kWidestAlignedCell) widths[column] = std::max(widths[column], width);
    }
  }
  for (const auto& cells : rows_) {
    int spaces = indent;
    for (int column = 0; column < length(cells); ++column) {
      const int padding = std::max(0, widths[column] - display_width(cells[column]));
      const bool right = std::count(right_aligned_.begin(), right_aligned_.end(), column) > 0;
      if (right) spaces += padding;
      if (!cells[column].empty()) {
        out.append(static_cast<std::size_t>(spaces), ' ').append(cells[column]);
        spaces = 0;
      }
      spaces += kGap + (right ? 0 : padding);
    }
    out += '\n';
  }
}

}  // namespace shardlens
