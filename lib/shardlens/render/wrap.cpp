#include "shardlens/render/wrap.hpp"

#include "shardlens/core/text.hpp"
#include "shardlens/json/utf8.hpp"
#include "shardlens/render/style.hpp"

namespace shardlens {
namespace {

/// The bytes of `text` that go on its first line: at least one character.
std::size_t first_line_length(std::string_view text, int width) {
  std::size_t last_space = 0;
  for (std::size_t end = 0; end < text.size();) {
    const std::size_t begin = end;
    next_code_point(text, end);
    if (text[begin] == ' ') last_space = begin;
    width -= display_width(text.substr(begin, end - begin));
    if (width < 0 && begin > 0) return last_space > 0 ? last_space : begin;
  }
  return text.size();
}

}  // namespace

std::vector<std::string> wrap_words(std::string_view text, int width) {
  const std::string safe = printable(text);
  std::vector<std::string> lines;
  for (std::string_view rest = trim(safe); !rest.empty();) {
    const std::size_t taken = first_line_length(rest, width);
    lines.emplace_back(trim(rest.substr(0, taken)));
    rest = trim(rest.substr(taken));
  }
  return lines;
}

void write_wrapped(std::string& out, const Style& style, std::string_view text,
                   const Paragraph& paragraph) {
  constexpr int kNarrowest = 20;
  const auto& [indent, tone, window] = paragraph;
  if (!window) return style.line(out, text, indent, tone);
  for (const std::string& part : wrap_words(text, std::max(kNarrowest, *window - indent))) {
    style.line(out, part, indent, tone);
  }
}

}  // namespace shardlens
