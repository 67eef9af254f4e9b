#include "shardlens/json/writer.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>

#include "shardlens/json/utf8.hpp"

namespace shardlens {
namespace {

/// Copies up to twice the size of a Word in two moves, which may overlap, and returns those bytes.
template <typename Word>
[[gnu::always_inline]] inline std::array<Word, 2> copy_ends(std::string_view text, char* to) {
  std::array<Word, 2> ends;
  const std::size_t last = text.size() - sizeof(Word);
  std::memcpy(ends.data(), &text.front(), sizeof(Word));
  std::memcpy(&ends[1], &text[last], sizeof(Word));
  std::memcpy(to, ends.data(), sizeof(Word));
  std::memcpy(to + last, &ends[1], sizeof(Word));
  return ends;
}

/// Copies text, and says whether it needs no escapes. It looks at sixteen bytes at a time.
bool copy_if_plain_in_json(std::string_view text, char* to) {
  using Block [[gnu::vector_size(16)]] = signed char;
  if (text.size() < sizeof(std::uint32_t)) {
    for (const char c : text) {
      if (c < ' ' || c > '~' || c == '"' || c == '\\') return false;
      *to++ = c;
    }
    return true;
  }
  Block special{};
  const auto look_at = [&](Block block) {
    special |= (block < ' ') | (block > '~') | (block == '"') | (block == '\\');
  };
  if (text.size() < sizeof(std::uint64_t)) {
    const auto ends = std::bit_cast<std::uint64_t>(copy_ends<std::uint32_t>(text, to));
    look_at(std::bit_cast<Block>(std::array{ends, ends}));
  } else if (text.size() < sizeof(Block)) {
    look_at(std::bit_cast<Block>(copy_ends<std::uint64_t>(text, to)));
  } else {
    for (std::size_t next = 0; next < text.size(); next += sizeof(Block)) {
      const std::size_t at = std::min(next, text.size() - sizeof(Block));
      Block block;
      std::memcpy(&block, text.data() + at, sizeof block);
      std::memcpy(to + at, &block, sizeof block);
      look_at(block);
    }
  }
  const auto halves = std::bit_cast<std::array<std::uint64_t, 2>>(special);
  return (halves[0] | halves[1]) == 0;
}

constexpr std::size_t kLongestInteger = 20;

struct ShortInteger {
  std::array<char, 4> digits{};
  std::uint8_t size = 0;
};

/// From -1 on. Most numbers are sizes and mesh dims, whose lengths a processor cannot foresee.
constexpr auto kShortIntegers = [] {
  std::array<ShortInteger, 1026> table{{{{'-', '1'}, 2}}};
  for (std::size_t number = 0; number + 1 < table.size(); ++number) {
    ShortInteger& entry = table[number + 1];
    for (std::size_t unit = 1000; unit > 0; unit /= 10) {
      if (number < unit && unit > 1) continue;
      entry.digits[entry.size++] = static_cast<char>('0' + number / unit % 10);
    }
  }
  return table;
}();

[[gnu::always_inline]] inline char* write_digits(char* at, std::int64_t number) {
  const std::uint64_t index = static_cast<std::uint64_t>(number) + 1;
  if (index >= kShortIntegers.size()) return std::to_chars(at, at + kLongestInteger, number).ptr;
  const ShortInteger& entry = kShortIntegers[index];
  std::memcpy(at, entry.digits.data(), entry.digits.size());
  return at + entry.size;
}

void append_json_escaped(std::string& out, std::string_view text) {
  for (std::size_t at = 0; at < text.size();) {
    const char32_t c = next_code_point(text, at);
    if (is_control(c)) {
      append_escaped_control(out, c);
    } else {
      if (c == '"' || c == '\\') out += '\\';
      append_utf8(out, c);
    }
  }
}

bool is_flat_object(JsonValue object) {
  for (const JsonValue member : object.members()) {
    if (member.is_object()) return false;
    if (member.is_array() && !member.items().empty() && member.items()[0].is_object()) return false;
  }
  return true;
}

}  // namespace

JsonWriter& JsonWriter::key(std::string_view name) {
  value(name);
  *room(1) = ':';
  ++used_;
  needs_comma_ = false;
  after_key_ = true;
  return *this;
}

JsonWriter& JsonWriter::value(std::string_view text) {
  const bool fits = text.size() <= kLongestPiece;
  char* at = room_for_item(fits ? text.size() + 2 : 1);
  *at++ = '"';
  if (fits && copy_if_plain_in_json(text, at)) {
    at += text.size();
  } else {
    at = escaped(at, text);
  }
  *at++ = '"';
  return end_item(at);
}

char* JsonWriter::escaped(const char* at, std::string_view text) {
  keep_until(at);
  flush();
  append_json_escaped(out_, text);
  return room(1);
}

JsonWriter& JsonWriter::value(double number) {
  return std::isfinite(number) ? literal(cat(number)) : null();
}

JsonWriter& JsonWriter::integer(std::int64_t number) {
  return end_item(write_digits(room_for_item(kLongestInteger), number));
}

JsonWriter& JsonWriter::value(JsonValue parsed) {
  switch (parsed.type()) {
    case JsonType::kNull: return null();
    case JsonType::kBool: return value(parsed.boolean());
    case JsonType::kInteger: return value(parsed.integer());
    case JsonType::kNumber: return value(parsed.number());
    case JsonType::kText: return value(parsed.text());
    case JsonType::kArray: return array(parsed.items());
    case JsonType::kObject: break;
  }
  open('{', is_flat_object(parsed));
  for (const JsonValue child : parsed.members()) member(child.key(), child);
  return end_object();
}

JsonWriter& JsonWriter::array(const Shape& sizes) {
  const std::size_t most = static_cast<std::size_t>(sizes.size()) * (kLongestInteger + 1) + 1;
  if (layout_ != JsonLayout::kCompact || sizes.empty() || most > kLongestPiece) {
    return array<Shape>(sizes);
  }
  char* at = room_after_comma(most);
  char before = '[';
  for (const Size size : sizes) {
    *at++ = std::exchange(before, ',');
    at = write_digits(at, size);
  }
  *at++ = ']';
  return end_item(at);
}

JsonWriter& JsonWriter::literal(std::string_view text) {
  return end_item(std::copy(text.begin(), text.end(), room_for_item(text.size())));
}

void JsonWriter::note_opened(bool on_one_line) {
  const bool inherited = open_.empty() ? layout_ == JsonLayout::kSpaced : open_.back().on_one_line;
  open_.push_back({out_.size() + used_, on_one_line || inherited});
}

void JsonWriter::flush() { out_.append(gathered_.data(), std::exchange(used_, 0)); }

void JsonWriter::break_before_close(char bracket) {
  const Container closed = open_.back();
  open_.pop_back();
  const bool has_object = bracket == '}' || closed.holds_object;
  if (has_object && !open_.empty()) open_.back().holds_object = true;
  if (!needs_comma_ || closed.on_one_line) return;
  flush();
  if (has_object || !join_lines_from(closed.begin)) new_line();
}

void JsonWriter::separate_lines() {
  char* at = room_after_comma(1);
  const bool after_key = std::exchange(after_key_, false);
  const bool breaks = !after_key && !open_.empty() && !open_.back().on_one_line;
  if (!breaks && (after_key || needs_comma_)) *at++ = ' ';
  keep_until(at);
  if (breaks) new_line();
}

void JsonWriter::new_line() {
  flush();
  out_ += '\n';
  out_.append(2 * static_cast<std::size_t>(open_.size()), ' ');
}

/// Puts the items of an array on one line, if they are short enough for it.
bool JsonWriter::join_lines_from(std::size_t begin) {
  constexpr std::size_t kLongestWithText = 60;
  constexpr std::size_t kLongestOfNumbers = 200;
  std::string joined;
  for (std::size_t line = begin; line < out_.size() && joined.size() <= kLongestOfNumbers;) {
    const std::size_t first = out_.find_first_not_of(' ', line + 1);
    line = std::min(out_.find('\n', first), out_.size());
    if (!joined.empty()) joined += ' ';
    joined.append(out_, first, line - first);
  }
  const bool has_text = joined.find('"') != std::string::npos;
  if (joined.size() > (has_text ? kLongestWithText : kLongestOfNumbers)) return false;
  out_.replace(begin, std::string::npos, joined);
  return true;
}

}  // namespace shardlens
