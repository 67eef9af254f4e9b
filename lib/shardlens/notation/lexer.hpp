#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "shardlens/core/text.hpp"
#include "shardlens/json/location.hpp"

namespace shardlens {

/// Reads what frameworks print: a little of Python, MLIR and HLO. Spaces are passed over. It is
/// only a place in a text, so copy it to look ahead or to blame an earlier place.
class Lexer {
 public:
  /// For a pasted line. Errors quote it, and end with `example`: what it should look like.
  Lexer(std::string_view text, std::string_view example)
      : source_{.text = text}, example_(example) {}
  /// For a file, in which `//` begins a comment. Errors have a line and a column.
  explicit Lexer(const SourceText& source) : source_(source) {}

  /// The next character, or 0 at the end.
  char peek() {
    skip_space();
    return at_ < source_.text.size() ? source_.text[at_] : '\0';
  }
  bool at_end() { return rest().empty(); }
  /// Inline, so that a literal is compared as a word or two.
  [[gnu::always_inline]] bool at(std::string_view symbols) {
    if (symbols.empty() || peek() != symbols.front()) return symbols.empty();
    return same_text(source_.text.substr(at_, symbols.size()), symbols);
  }
  bool at_string() { return peek() == '\'' || peek() == '"'; }
  bool at_number() {
    const std::size_t first = peek() == '-' ? at_ + 1 : at_;
    return first < source_.text.size() && source_.text[first] >= '0' && source_.text[first] <= '9';
  }

  /// Whether these characters are next, in which case they are consumed.
  [[gnu::always_inline]] bool take(char symbol) {
    if (peek() != symbol) return false;
    ++at_;
    return true;
  }
  [[gnu::always_inline]] bool take(std::string_view symbols) {
    if (!at(symbols)) return false;
    at_ += symbols.size();
    return true;
  }
  /// The same, but not for the start of a longer word.
  bool take_word(std::string_view wanted);
  void expect(char symbol) {
    if (!take(symbol)) expect(std::string_view(&symbol, 1));
  }
  void expect(std::string_view symbols);
  void expect_end();

  /// Letters, digits, `_`, `$` and inner dots: `stablehlo.add`. Empty if none is next.
  std::string_view word();
  /// The last part of a dotted word: `Shard` for `dist.Shard`.
  std::string_view name();
  /// The `arg0` of `%arg0`, or the `main` of `@main` and of `@"main"`. Refuses anything else.
  std::string_view name_after(char sigil);
  /// The `dim` of `dim=`, or nothing consumed and empty.
  std::string_view keyword();
  /// The lexer that stands before `part`, which is a view of its text.
  [[nodiscard]] Lexer before(std::string_view part) const {
    Lexer there = *this;
    there.at_ = static_cast<std::size_t>(part.data() - source_.text.data());
    return there;
  }
  /// Up to a space or one of `stops`, which are no letters or digits.
  std::string_view until(std::string_view stops);
  /// Stops at the first character that is no digit, so `8x16` gives 8.
  std::int64_t integer();
  /// `1`, `-2.5e3` or `inf`.
  double number();
  /// In either quotes, with Python's and MLIR's escapes undone.
  std::string string();
  /// From an opening `(`, `[`, `{` or `<` to the bracket that closes it, both included.
  std::string_view bracketed();
  /// Moves past the next `marker`, or stays and returns false.
  bool skip_past(std::string_view marker);

  /// Calls `item` for each entry up to `close`, which it consumes. A comma may trail.
  template <typename Item>
  void items_until(char close, const Item& item) {
    while (!take(close)) {
      item();
      if (take(',')) continue;
      expect(close);
      return;
    }
  }

  /// What has not been read, from the next character that is no space.
  std::string_view rest() {
    skip_space();
    return source_.text.substr(at_);
  }
  [[nodiscard]] std::size_t offset() const { return at_; }

  [[noreturn]] void refuse_expected(std::string_view wanted) const;
  /// Throws an Error whose message is `cat(parts...)`, located here if the text is a file.
  template <typename... Parts>
  [[noreturn]] void refuse(ErrorCode code, const Parts&... parts) const {
    throw_here(Error(code, {}, cat(parts...)));
  }

 private:
  void skip_space() {
    const std::string_view text = source_.text;
    while (at_ < text.size() && is_space(text[at_])) ++at_;
    if (at_ < text.size() && text[at_] == '/') skip_comments();
  }
  static bool is_space(char c) {
    return c <= ' ' && (c == ' ' || c == '\n' || c == '\t' || c == '\r');
  }
  void skip_comments();
  std::string_view advance(std::size_t count);
  /// What is between the quotes, escapes and all.
  std::string_view quoted();
  [[noreturn]] void throw_here(const Error& error) const;

  SourceText source_;
  /// Empty for a file.
  std::string_view example_;
  std::size_t at_ = 0;
};

/// In single quotes, as `string` reads it back.
std::string python_string(std::string_view text);

}  // namespace shardlens
