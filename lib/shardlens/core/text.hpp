#pragma once

#include <concepts>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "shardlens/core/small_vector.hpp"

namespace shardlens {

// `append` is how a value is worded. A type joins in by overloading it beside its definition.

inline void append(std::string& out, std::string_view text) { out += text; }
inline void append(std::string& out, char character) { out += character; }
void append_integer(std::string& out, std::int64_t value);
template <std::integral Integer>
  requires(sizeof(Integer) > 1)
void append(std::string& out, Integer value) {
  append_integer(out, static_cast<std::int64_t>(value));
}
/// The shortest digits that read back as the same number.
void append(std::string& out, double value);

template <typename Range>
void append_joined(std::string& out, const Range& items, std::string_view separator = ", ") {
  std::string_view before;
  for (const auto& item : items) {
    out += before;
    append(out, item);
    before = separator;
  }
}

/// `[6, 12, 48]`
template <typename T, int N>
void append(std::string& out, const SmallVector<T, N>& items) {
  out += '[';
  append_joined(out, items);
  out += ']';
}

template <typename... Parts>
void append_all(std::string& out, const Parts&... parts) {
  (append(out, parts), ...);
}

/// `cat("dim ", 2, " of ", shape)` is `dim 2 of [6, 12, 48]`.
template <typename... Parts>
std::string cat(const Parts&... parts) {
  std::string out;
  append_all(out, parts...);
  return out;
}

template <typename Range>
std::string join(const Range& items, std::string_view separator = ", ") {
  std::string out;
  append_joined(out, items, separator);
  return out;
}

/// `1 input`, `2 inputs`
std::string counted(std::int64_t count, std::string_view noun);

/// A user's word in double quotes, cut short if it would swamp the message.
std::string in_quotes(std::string_view text);

/// `a == b`, in the form that a compiler reduces to a few instructions when `b` is a literal.
inline bool same_text(std::string_view a, std::string_view b) {
  return a.size() == b.size() && (b.empty() || std::memcmp(a.data(), b.data(), b.size()) == 0);
}

std::string to_lower(std::string_view text);
bool equal_ignoring_case(std::string_view a, std::string_view b);
std::string_view trim(std::string_view text);

/// Trimmed pieces between separators that stand outside brackets: `a, [b, c]` has two.
std::vector<std::string_view> split_outside_brackets(std::string_view text, char separator);

/// ` Did you mean "axis"?` for the candidate nearest to `typed`, or nothing when none is near.
std::string did_you_mean(std::string_view typed, std::span<const std::string_view> candidates);

}  // namespace shardlens
