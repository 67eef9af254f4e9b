#include "shardlens/emit/script.hpp"

#include "support/catch.hpp"

namespace shardlens::emit {
namespace {

/// What follows the first comment.
std::string code_of_table(const NameTable& table) {
  Script script;
  table.write(script, "T");
  const std::string text = std::move(script).finish("", Program()).text;
  return text.substr(text.find("T = "));
}

TEST_CASE("Layers share an entry only if all have one value", "[emit]") {
  NameTable table;
  table.add("l.0.w1", "1", "[8]");
  table.add("l.1.w1", "1", "[4]");
  table.add("l.0.w2", "1");
  table.add("l.1.w2", "2");
  table.add("l.0.w3", "1");
  table.leave_out("l.1.w3");
  CHECK(code_of_table(table) ==
        "T = {\n    'l.*.w1': 1,\n    'l.0.w2': 1,\n    'l.1.w2': 2,\n    'l.0.w3': 1,\n}\n");
}

TEST_CASE("A name cannot end its string or its comment", "[emit]") {
  CHECK(string_code("w['a']") == R"("w['a']")");
  CHECK(string_code("'\"\\\n") == R"('\'"\\\n')");
  NameTable table;
  table.add("w", "1", "a\nb");
  CHECK(code_of_table(table) == "T = {\n    'w': 1,  # a\\nb\n}\n");
}

TEST_CASE("A sentence names a few tensors, and each once for all layers", "[emit]") {
  CHECK(some_of({"l.0.w", "l.1.w", "l.1.b"}) == R"("l.*.w" and "l.1.b")");
  CHECK(some_of({"a", "b", "c", "d", "e"}) == R"("a", "b", "c" and 2 more)");
}

}  // namespace
}  // namespace shardlens::emit
