#include "shardlens/notation/lexer.hpp"

#include <algorithm>
#include <array>
#include <charconv>

namespace shardlens {
namespace {

/// For each byte, whether it is one of `members`.
constexpr std::array<bool, 256> character_set(std::string_view members) {
  std::array<bool, 256> set{};
  for (const char c : members) set[static_cast<unsigned char>(c)] = true;
  return set;
}

bool is_word_character(char c) {
  static constexpr auto kSet =
      character_set("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$");
  return kSet[static_cast<unsigned char>(c)];
}

/// Brackets, and what may hide one: a quote, a comment, or the `-` of `->`.
bool bears_on_brackets(char c) {
  static constexpr auto kSet = character_set("()[]{}<>'\"/-");
  return kSet[static_cast<unsigned char>(c)];
}

/// 0 for what is no opening bracket.
char closing_bracket(char open) {
  switch (open) {
    case '(': return ')';
    case '[': return ']';
    case '{': return '}';
    case '<': return '>';
    default: return '\0';
  }
}

std::size_t word_length(std::string_view text) {
  std::size_t end = 0;
  const auto is_inner_dot = [&] {
    return end > 0 && text[end] == '.' && end + 1 < text.size() && is_word_character(text[end + 1]);
  };
  while (end < text.size() && (is_word_character(text[end]) || is_inner_dot())) ++end;
  return end;
}

}  // namespace

void Lexer::skip_comments() {
  const std::string_view text = source_.text;
  while (example_.empty() && text.substr(at_).starts_with("//")) {
    at_ = std::min(text.find('\n', at_), text.size());
    while (at_ < text.size() && is_space(text[at_])) ++at_;
  }
}

std::string_view Lexer::advance(std::size_t count) {
  const std::string_view passed = source_.text.substr(at_, count);
  at_ += passed.size();
  return passed;
}

bool Lexer::take_word(std::string_view wanted) {
  return at(wanted) && word_length(rest()) == wanted.size() && take(wanted);
}

void Lexer::expect(std::string_view symbols) {
  if (!take(symbols)) refuse_expected(cat('"', symbols, '"'));
}

void Lexer::expect_end() {
  if (!at_end()) refuse_expected("nothing more");
}

std::string_view Lexer::word() { return advance(word_length(rest())); }

std::string_view Lexer::name() {
  const std::string_view dotted = word();
  return dotted.substr(dotted.rfind('.') + 1);
}

std::string_view Lexer::name_after(char sigil) {
  expect(sigil);
  if (at_string()) return quoted();
  const std::string_view found = word();
  if (found.empty()) refuse_expected("a name");
  return found;
}

std::string_view Lexer::keyword() {
  const std::size_t before = at_;
  if (const std::string_view found = word(); !found.empty() && take('=')) return found;
  at_ = before;
  return {};
}

std::string_view Lexer::until(std::string_view stops) {
  const std::string_view next = rest();
  const auto end = std::find_if(next.begin(), next.end(), [&](char c) {
    return !is_word_character(c) && (is_space(c) || stops.find(c) != std::string_view::npos);
  });
  return advance(static_cast<std::size_t>(end - next.begin()));
}

std::int64_t Lexer::integer() {
  const std::string_view next = rest();
  std::int64_t value = 0;
  const auto [end, failure] = std::from_chars(next.data(), next.data() + next.size(), value);
  if (failure != std::errc()) refuse_expected("a whole number");
  advance(static_cast<std::size_t>(end - next.data()));
  return value;
}

double Lexer::number() {
  const std::string_view next = rest();
  double value = 0;
  const auto [end, failure] = std::from_chars(next.data(), next.data() + next.size(), value);
  if (failure != std::errc()) refuse_expected("a number");
  advance(static_cast<std::size_t>(end - next.data()));
  return value;
}

std::string_view Lexer::quoted() {
  if (!at_string()) refuse_expected("a name in quotes");
  const std::string_view next = rest();
  for (std::size_t i = 1; i < next.size(); i += next[i] == '\\' ? 2 : 1) {
    if (next[i] == next[0]) return advance(i + 1).substr(1, i - 1);
  }
  refuse_expected("a name with a closing quote");
}

std::string Lexer::string() {
  constexpr int kHex = 16;
  const std::string_view raw = quoted();
  if (raw.find('\\') == std::string_view::npos) return std::string(raw);
  std::string value;
  for (std::size_t i = 0; i < raw.size(); ++i) {
    if (raw[i] != '\\') {
      value += raw[i];
      continue;
    }
    const std::string_view digits = raw.substr(++i, 2);
    unsigned char byte = 0;
    const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), byte, kHex).ptr;
    if (end - digits.data() == 2) {
      value += static_cast<char>(byte);
      ++i;
    } else if (raw[i] == 'n' || raw[i] == 't') {
      value += raw[i] == 'n' ? '\n' : '\t';
    } else {
      value += raw[i];
    }
  }
  return value;
}

std::string_view Lexer::bracketed() {
  if (closing_bracket(peek()) == '\0') refuse_expected("an opening bracket");
  const Lexer start = *this;
  const std::string_view text = source_.text;
  SmallVector<char, 16> awaited;
  do {
    at_ = static_cast<std::size_t>(
        std::find_if(text.begin() + at_, text.end(), [](char c) { return bears_on_brackets(c); }) -
        text.begin());
    const char c = peek();
    if (at_ == text.size()) start.refuse_expected("a bracket that is closed");
    if (c == '"' || c == '\'') {
      quoted();
      continue;
    }
    if ((c == '-' && take("->")) || (c == '<' && take("<="))) continue;
    if (const char close = closing_bracket(c); close != '\0') {
      awaited.push_back(close);
    } else if (c == ')' || c == ']' || c == '}' || c == '>') {
      if (c != awaited.back()) refuse_expected(cat('"', awaited.back(), '"'));
      awaited.pop_back();
    }
    ++at_;
  } while (!awaited.empty());
  return source_.text.substr(start.at_, at_ - start.at_);
}

bool Lexer::skip_past(std::string_view marker) {
  const std::size_t found = source_.text.find(marker, at_);
  if (found != std::string_view::npos) at_ = found + marker.size();
  return found != std::string_view::npos;
}

void Lexer::refuse_expected(std::string_view wanted) const {
  const std::string_view next = Lexer(*this).rest();
  if (example_.empty()) {
    refuse(ErrorCode::kSyntax, next.empty() ? "The text ends where it needs " : "This needs to be ",
           wanted, '.');
  }
  refuse(ErrorCode::kSyntax, in_quotes(source_.text), " needs ", wanted, " at ",
         next.empty() ? "its end" : in_quotes(next), ". Write it like ", example_, '.');
}

void Lexer::throw_here(const Error& error) const {
  if (!example_.empty()) throw Error(error);
  Lexer next = *this;
  next.skip_space();
  throw LocatedError(error, location_at(source_, next.at_));
}

std::string python_string(std::string_view text) {
  std::string quoted = "'";
  for (const char c : text) append_all(quoted, c == '\'' || c == '\\' ? "\\" : "", c);
  return quoted + '\'';
}

}  // namespace shardlens
