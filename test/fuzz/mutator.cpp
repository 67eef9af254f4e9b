#include <array>
#include <cctype>
#include <limits>
#include <random>

#include "harness.hpp"

namespace shardlens::fuzz {
namespace {

bool is_word_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '-' || c == '.';
}

/// Every word and number, and every part in brackets.
std::vector<std::string_view> tokens_of(std::string_view text) {
  std::vector<std::string_view> tokens;
  std::vector<std::size_t> opened;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::size_t begin = at;
    if (text[at] == '[' || text[at] == '{' || text[at] == '(') {
      opened.push_back(at);
    } else if ((text[at] == ']' || text[at] == '}' || text[at] == ')') && !opened.empty()) {
      tokens.push_back(text.substr(opened.back(), at + 1 - opened.back()));
      opened.pop_back();
    } else if (is_word_character(text[at])) {
      while (at + 1 < text.size() && is_word_character(text[at + 1])) ++at;
      tokens.push_back(text.substr(begin, at + 1 - begin));
    }
  }
  return tokens;
}

bool is_number(std::string_view token) {
  return token.find_first_not_of("-0123456789") == std::string_view::npos;
}

/// Sizes must agree between tensors, so a change to one alone is usually refused.
std::string with_all_replaced(std::string_view text, std::string_view old, std::string_view fresh) {
  std::string result;
  std::size_t copied = 0;
  for (const std::string_view token : tokens_of(text)) {
    if (token != old) continue;
    const auto at = static_cast<std::size_t>(token.data() - text.data());
    append_all(result, text.substr(copied, at - copied), fresh);
    copied = at + token.size();
  }
  return result.append(text.substr(copied));
}

std::string with_token_changed(std::string_view text, unsigned seed) {
  const std::vector<std::string_view> tokens = tokens_of(text);
  if (tokens.empty()) return cat(text, " 0");
  std::minstd_rand random(seed);
  const auto any_token = [&] { return tokens[random() % tokens.size()]; };
  std::string_view token = any_token();
  for (int tries = 0; tries < 2 && !is_number(token); ++tries) token = any_token();
  const auto at = static_cast<std::size_t>(token.data() - text.data());
  const std::string_view before = text.substr(0, at);
  const std::string_view after = text.substr(at + token.size());
  switch (random() % 8) {
    case 0: return cat(before, token, ',', token, after);
    case 1: return cat(before, after.substr(after.starts_with(',') ? 1 : 0));
    case 2: return cat(before, any_token(), after);
    default: break;
  }
  if (!is_number(token)) return cat(before, any_token(), after);
  const std::string number = cat(awkward_integer(static_cast<unsigned>(random())));
  return random() % 2 == 0 ? cat(before, number, after) : with_all_replaced(text, token, number);
}

}  // namespace

std::int64_t awkward_integer(unsigned seed) {
  constexpr std::int64_t kMost = std::numeric_limits<std::int64_t>::max();
  constexpr std::array<std::int64_t, 12> kEdges{
      1000,      1 << 20,   (1LL << 31) - 1, 1LL << 31, -(1LL << 31), 1LL << 32,
      1LL << 40, 1LL << 62, kMost - 1,       kMost,     -kMost,       -kMost - 1};
  if (seed % 3 == 0) return kEdges[seed / 3 % kEdges.size()];
  return static_cast<std::int64_t>(seed / 3 % 12) - 3;
}

std::string (*mutated)(std::string_view, unsigned) = with_token_changed;

}  // namespace shardlens::fuzz
