#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shardlens/render/style.hpp"

namespace shardlens {

/// Lines of at most `width` columns, broken at spaces, or inside a word that is longer than that.
/// The text is made printable first. No text gives no lines.
std::vector<std::string> wrap_words(std::string_view text, int width);

struct Paragraph {
  int indent = 0;
  Tone tone = Tone::kPlain;
  /// With no window to fit, it is one line.
  std::optional<int> window;
};

void write_wrapped(std::string& out, const Style& style, std::string_view text,
                   const Paragraph& paragraph);

}  // namespace shardlens
