#include "shardlens/json/document.hpp"

#include "shardlens/json/writer.hpp"
#include "support/catch.hpp"

namespace shardlens {
namespace {

/// `line:column message`
std::string syntax_fault_of(std::string_view text) {
  try {
    JsonDocument().parse({.text = text, .file = "a.json"});
  } catch (const LocatedError& error) {
    return cat(error.location().line, ':', error.location().column, ' ', error.message());
  }
  return "accepted";
}

std::string rewritten_json(std::string_view text, JsonLayout layout) {
  std::string out;
  JsonWriter(out, layout).value(JsonDocument(text).root());
  return out;
}

TEST_CASE("A whole number may be spelled with a point, but never rounded", "[json]") {
  const JsonDocument document("[4.0, 4e2, 9223372036854775807, 4.5, 9007199254740993.0, 1e30]");
  const auto items = document.root().items();
  CHECK(items[0].integer() == 4);
  CHECK(items[1].integer() == 400);
  CHECK(items[2].integer() == INT64_MAX);
  CHECK_THROWS_WITH(items[3].integer(), has_text("is 4.5, but it must be a whole number"));
  CHECK_THROWS_WITH(items[4].integer(), has_text("too large"));
  CHECK_THROWS_WITH(items[5].integer(), has_text("too large"));
}

TEST_CASE("Text that is not JSON is refused with its cause and place", "[json]") {
  const auto [text, fault] = GENERATE(table<std::string, std::string>({
      {"{\"a\": 1,\n \"a\": 2}", "2:2 Duplicate key \"a\""},
      {"{\"a\": [1, 2,\n]}", "1:12 JSON allows no trailing comma"},
      {"{'a': 1}", "1:2 JSON takes double quotes"},
      {R"({"a": True})", "1:7 True is Python. JSON has true."},
      {R"({"a": (1, 2)})", "1:7 JSON has no Python tuples"},
      {R"({"a": NaN})", "1:7 JSON has no NaN"},
      {R"({"é": 1 "b": 2})", "1:9 A comma is missing"},
      {R"({"a" 1})", "1:6 A colon is missing"},
      {R"({a: 1})", "1:2 Expected a key in double quotes"},
      {R"({"a": [1})", "1:9 Expected a comma or ]"},
      {R"({"a": [1)", "1:9 The JSON ends too soon: a closing ] is missing"},
      {R"({"a": "b)", "1:7 This string has no closing quote"},
      {R"({"a": "C:\x"})", "1:7 This string has an escape"},
      {"{\"a\": \"\xE9\"}", "1:7 This string is not UTF-8"},
      {R"({"a": 1e999})", "1:7 The number \"1e999\" is too large"},
      {std::string("{}\0x", 4), "1:3 JSON cannot hold a zero byte"},
      {" // nothing\n", "1:1 The file is empty"},
      {std::string(200, '['), "1:129 Lists and objects are nested too deeply"},
  }));
  CHECK_THAT(syntax_fault_of(text), has_text(fault));
}

TEST_CASE("A duplicate is found among many keys", "[json]") {
  std::string text = "{";
  for (int i = 0; i < 40; ++i) append_all(text, "\"k", i, "\": 0,\n");
  CHECK_THAT(syntax_fault_of(text + "\"k7\": 0}"), has_text("41:1 Duplicate key \"k7\""));
  CHECK(syntax_fault_of(text + "\"k40\": 0}") == "accepted");
}

TEST_CASE("An error's path leads to its line and column", "[json]") {
  JsonDocument document;
  document.parse({"{\"a/b\": /* [ */ [\"]\",\n  {\"c\": [7, 8]}]}", "a.json", 10, 1});
  const JsonValue eight = document.root().at("a/b").items()[1].at("c").items()[1];
  CHECK(json_pointer(eight.path()) == "/a~1b/1/c/1");
  const Location found = document.locate(Error(ErrorCode::kIo, eight.path(), "")).location();
  CHECK(cat(found.line, ':', found.column, ' ', found.after) == "11:13 8]}]}");
  const Error missing(ErrorCode::kIo, {"a/b", 1, "absent", 3}, "");
  CHECK(document.locate(missing).location().column == 3);
}

TEST_CASE("An unknown key gets a suggestion, and a null counts as absent", "[json]") {
  const JsonDocument document(R"({"shpae": 1, "name": null})");
  CHECK_THROWS_WITH(document.root().allow_keys({"name", "shape"}),
                    has_text("Did you mean \"shape\"?"));
  CHECK_FALSE(document.root().find("name"));
}

TEST_CASE("JSON is written in three layouts", "[json]") {
  const std::string compact = R"({"a":[1,[2,3],[]],"b":[{"c":[true]},null],"d":{},"e":{"f":0.5}})";
  CHECK(rewritten_json(compact, JsonLayout::kCompact) == compact);
  CHECK(rewritten_json(compact, JsonLayout::kSpaced) ==
        R"({"a": [1, [2, 3], []], "b": [{"c": [true]}, null], "d": {}, "e": {"f": 0.5}})");
  CHECK(rewritten_json(compact, JsonLayout::kDiffable) == R"({
  "a": [1, [2, 3], []],
  "b": [
    {"c": [true]},
    null
  ],
  "d": {},
  "e": {"f": 0.5}
})");
}

TEST_CASE("Text of any length and numbers of any size read back the same", "[json]") {
  const Shape sizes{-1, 0, 9, 10, 99, 100, 999, 1000, 1024, 1025, 10'000, -2, INT64_MIN, INT64_MAX};
  std::vector<std::string> texts;
  for (const std::size_t size : {1, 3, 4, 7, 8, 15, 16, 17, 33, 511, 512, 513, 2000}) {
    for (const char special : {'a', '"', '\\', '\n', '\x7f'}) {
      for (const std::size_t at : {std::size_t{0}, size / 2, size - 1}) {
        texts.emplace_back(size, 'x')[at] = special;
      }
    }
  }
  std::string text;
  JsonWriter json(text, GENERATE(JsonLayout::kCompact, JsonLayout::kDiffable));
  json.begin_object().key("texts").array(texts).key("sizes").array(sizes).end_object();
  CHECK(text.find('\x7f') == std::string::npos);
  const JsonDocument document(text);
  std::vector<std::string> read_texts;
  for (const JsonValue item : document.root().at("texts").items())
    read_texts.emplace_back(item.text());
  Shape read_sizes;
  for (const JsonValue item : document.root().at("sizes").items())
    read_sizes.push_back(item.integer());
  CHECK(read_texts == texts);
  CHECK(read_sizes == sizes);
}

TEST_CASE("Any bytes are written as valid JSON that a terminal does not obey", "[json]") {
  std::string out;
  JsonWriter(out, JsonLayout::kCompact).value("\"\\\n\x1b\xC2\x9B\xFF\xED\xA0名😀");
  CHECK(out == "\"\\\"\\\\\\n\\u001b\\u009b\uFFFD\uFFFD\uFFFD名😀\"");
}

}  // namespace
}  // namespace shardlens
