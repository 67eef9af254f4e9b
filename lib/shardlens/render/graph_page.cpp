#include "shardlens/render/graph_page.hpp"

#include <limits>

#include "shardlens/render/wrap.hpp"

namespace shardlens {
namespace {

/// A file or a pipe is read on some screen too. With --all it keeps a row to a line, for grep.
std::optional<int> columns_for_tables(const GraphPage& page) {
  constexpr int kWithoutWindow = 120;
  if (page.width || page.questions.in_full) return page.width;
  return kWithoutWindow;
}

}  // namespace

void GraphPage::line(std::string_view text, int indent, Tone tone) const {
  write_wrapped(out, style, text, {indent, tone, width});
}

int GraphPage::room_beside(const Table& table) const {
  const std::optional<int> columns = columns_for_tables(*this);
  return columns ? *columns - 2 - table.width() : std::numeric_limits<int>::max();
}

void GraphPage::write(const Table& table) const { table.write(out, 2, columns_for_tables(*this)); }

}  // namespace shardlens
