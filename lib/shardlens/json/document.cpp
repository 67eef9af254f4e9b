#include "shardlens/json/document.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

#include "shardlens/json/files.hpp"
#include "shardlens/json/syntax.hpp"

namespace shardlens {
namespace {

/// Receives nlohmann's SAX events and writes them on a tape.
class TapeRecorder {
 public:
  TapeRecorder(JsonTape& tape, const SourceText& source) : tape_(tape), source_(source) {}

  bool null() { return add(JsonType::kNull, 0); }
  bool boolean(bool value) { return add(JsonType::kBool, value ? 1 : 0); }
  bool number_integer(std::int64_t value) { return add(JsonType::kInteger, value); }
  bool number_unsigned(std::uint64_t value) {
    if (value > std::numeric_limits<std::int64_t>::max()) {
      return number_float(static_cast<double>(value), {});
    }
    return number_integer(static_cast<std::int64_t>(value));
  }
  bool number_float(double value, const std::string& /*digits*/) {
    // From here on a double may have rounded the whole number that was written.
    constexpr double kFirstInexact = 0x1p53;
    if (value == std::trunc(value) && std::abs(value) < kFirstInexact) {
      return number_integer(static_cast<std::int64_t>(value));
    }
    add(JsonType::kNumber, 0);
    tape_.nodes.back().number = value;
    return true;
  }
  bool string(const std::string& text) {
    add(JsonType::kText, 0);
    tape_.nodes.back().text = keep(text);
    return true;
  }
  static bool binary(const nlohmann::json::binary_t& /*bytes*/) { return false; }
  bool key(const std::string& text) {
    const std::uint32_t bit = JsonTape::key_bit(text);
    innermost_.may_repeat_key |= (innermost_.key_bits & bit) != 0;
    innermost_.key_bits |= bit;
    key_ = keep(text);
    return true;
  }
  bool start_array(std::size_t /*size*/) { return open(JsonType::kArray); }
  bool start_object(std::size_t /*size*/) { return open(JsonType::kObject); }
  bool end_array() {
    close();
    return true;
  }
  bool end_object() {
    const bool may_repeat_key = innermost_.may_repeat_key;
    const JsonTape::Node& object = close();
    if (may_repeat_key) check_keys(JsonValue(tape_, object).members());
    return true;
  }
  [[noreturn]] bool parse_error(std::size_t end, const std::string& /*token*/,
                                const nlohmann::json::exception& error) {
    const JsonFault fault = diagnose_json(source_.text, end - 1, error.what());
    fail(ErrorCode::kSyntax, fault.offset, fault.message);
  }

  [[noreturn]] void fail(ErrorCode code, std::size_t offset, const std::string& message) const {
    throw LocatedError(Error(code, {}, message), location_at(source_, offset));
  }

 private:
  /// A list or an object that is not yet closed.
  struct Container {
    std::uint32_t position;
    std::uint32_t children;
    std::uint32_t key_bits;
    bool may_repeat_key;
  };

  [[noreturn, gnu::cold, gnu::noinline]] void fail_for_count() const {
    fail(ErrorCode::kLimitExceeded, 0,
         cat("The document has too many values; the limit is ", limits::kJsonValues, '.'));
  }

  [[noreturn, gnu::cold, gnu::noinline]] void fail_for_depth() const {
    fail(ErrorCode::kLimitExceeded, place_of_json_value(source_.text, values_).value,
         cat("Lists and objects are nested too deeply; the limit is ", limits::kJsonNesting, '.'));
  }

  [[gnu::always_inline]] bool add(JsonType type, std::int64_t integer) {
    if (values_++ == limits::kJsonValues) fail_for_count();
    ++innermost_.children;
    JsonTape::Node& node = tape_.nodes.emplace_back();
    node.type = type;
    node.key = std::exchange(key_, {});
    node.integer = integer;
    return true;
  }

  JsonTape::Span keep(const std::string& text) {
    const auto begin = static_cast<std::uint32_t>(tape_.texts.size());
    tape_.texts += text;
    return {begin, static_cast<std::uint32_t>(text.size())};
  }

  bool open(JsonType type) {
    if (depth_ == outer_.size()) fail_for_depth();
    add(type, 0);
    outer_[depth_++] = std::exchange(innermost_, {.position = values_ - 1});
    return true;
  }

  const JsonTape::Node& close() {
    const Container closed = std::exchange(innermost_, outer_[--depth_]);
    JsonTape::Node& node = tape_.nodes[closed.position];
    node.key_bits = closed.key_bits;
    node.extent = values_ - closed.position;
    node.integer = closed.children;
    return node;
  }

  /// Compares all pairs while that is quicker than sorting.
  [[gnu::noinline]] void check_keys(JsonValue::Children members) const {
    constexpr int kFewKeys = 16;
    if (members.size() <= kFewKeys) {
      for (auto later = members.begin(); later != members.end(); ++later) {
        for (auto earlier = members.begin(); earlier != later; ++earlier) {
          check_distinct(*earlier, *later);
        }
      }
      return;
    }
    std::vector<JsonValue> sorted;
    for (const JsonValue member : members) sorted.push_back(member);
    std::sort(sorted.begin(), sorted.end(), [](JsonValue a, JsonValue b) {
      return std::pair(a.key(), a.position()) < std::pair(b.key(), b.position());
    });
    for (std::size_t i = 1; i < sorted.size(); ++i) check_distinct(sorted[i - 1], sorted[i]);
  }

  void check_distinct(JsonValue earlier, JsonValue later) const {
    if (earlier.key() == later.key()) [[unlikely]] {
      fail(ErrorCode::kSyntax, place_of_json_value(source_.text, later.position()).key,
           cat("Duplicate key ", in_quotes(later.key()), ". Keep only the one that you mean."));
    }
  }

  JsonTape& tape_;
  const SourceText& source_;
  std::uint32_t values_ = 0;
  Container innermost_{};
  std::size_t depth_ = 0;
  std::array<Container, limits::kJsonNesting> outer_;
  JsonTape::Span key_{};
};

std::optional<JsonValue> json_child_at(JsonValue parent, const PathStep& step) {
  if (const int* index = std::get_if<int>(&step)) {
    if (parent.is_array() && *index < parent.items().size()) return parent.items()[*index];
  } else if (parent.is_object()) {
    for (const JsonValue member : parent.members()) {
      if (member.key() == std::get<std::string>(step)) return member;
    }
  }
  return std::nullopt;
}

}  // namespace

void JsonDocument::parse(const SourceText& source) {
  source_ = source;
  tape_.nodes.clear();
  tape_.texts.clear();
  TapeRecorder recorder(tape_, source_);
  const std::string_view text = source.text;
  // nlohmann would take it for the end of the text.
  if (const std::size_t zero = text.find('\0'); zero != std::string_view::npos) {
    recorder.fail(ErrorCode::kSyntax, zero,
                  "JSON cannot hold a zero byte. This may be a binary file, or UTF-16 without a "
                  "byte-order mark. Save it as UTF-8 text.");
  }
  nlohmann::json::sax_parse(text.data(), text.data() + text.size(), &recorder,
                            nlohmann::json::input_format_t::json, /*strict=*/true,
                            /*ignore_comments=*/true);
}

LocatedError JsonDocument::locate(const Error& error) const {
  if (const auto* located = dynamic_cast<const LocatedError*>(&error)) return *located;
  JsonValue value = root();
  for (const PathStep& step : error.path()) {
    const std::optional<JsonValue> child = json_child_at(value, step);
    if (!child) break;
    value = *child;
  }
  const JsonPlace place = place_of_json_value(source_.text, value.position());
  return LocatedError(error, location_at(source_, place.key));
}

JsonFile::JsonFile(const std::string& path)
    : name_(display_name(path)), text_(read_text_file(path)) {
  document_.parse({.text = text_, .file = name_});
}

}  // namespace shardlens
