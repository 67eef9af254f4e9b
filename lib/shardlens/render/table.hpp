#pragma once

#include <optional>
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
  /// A remark after the row's columns, or under the row where the window has no room for it.
  /// A note on the headings is the notes' heading: they then move all together. Rows that follow
  /// one another with the same note have it once, under the last.
  Table& note(std::string_view text, Tone tone = Tone::kFaint);
  /// Text that always goes under the row.
  Table& below(std::string_view text);

  /// The columns that the cells take up, without the indent and the notes.
  [[nodiscard]] int width() const;
  /// Only notes, and what is below a row, are fitted to the `window`.
  void write(std::string& out, int indent = 2, std::optional<int> window = std::nullopt) const;

 private:
  struct Row {
    std::vector<std::string> cells;
    std::string note;
    Tone note_tone = Tone::kFaint;
    std::string below;
  };

  [[nodiscard]] std::vector<int> column_widths() const;

  Style style_;
  bool has_headings_ = false;
  std::vector<Row> rows_;
  std::vector<int> right_aligned_;
};

}  // namespace shardlens
