#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace shardlens {

/// Lines of at most `width` columns, broken at spaces, or inside a word that is longer than that.
/// The text is made printable first. No text gives no lines.
std::vector<std::string> wrap_words(std::string_view text, int width);

}  // namespace shardlens
