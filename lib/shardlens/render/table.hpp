#pragma once

#include <string>
#include <vector>

#include "shardlens/render/style.hpp"

namespace shardlens {

/// Rows of text in aligned columns, two spaces apart. Cells are made printable, so they may hold
/// users' text, and no line ends in a space.
///
///   Table table(style, {"", "shape", "bytes"});
///   table.align_right(2);
///   table.row().cell(name).cell(cat(shape)).cell(human_bytes(bytes), Tone::kChanged);
///   table.write(out);
class Table {
 public:
  /// With no headings there is no heading row.
  explicit Table(const Style& style, const std::vector<std::string_view>& headings = {});

  Table& align_right(int column);
  /// Begins a row. It may have fewer cells than others.
  Table& row();
  Table& cell(std::string_view text, Tone tone = Tone::kPlain);
  /// Adds to the last cell, in another tone.
  Table& extend(std::string_view text, Tone tone = Tone::kPlain);

  void write(std::string& out, int indent = 2) const;

 private:
  Style style_;
  std::vector<std::vector<std::string>> rows_;
  std::vector<int> right_aligned_;
};

}  // namespace shardlens
