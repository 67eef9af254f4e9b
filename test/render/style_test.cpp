#include "shardlens/render/style.hpp"

#include "shardlens/render/table.hpp"
#include "support/catch.hpp"

namespace shardlens {
namespace {

TEST_CASE("Users' text cannot drive a terminal", "[style]") {
  std::string reversing = "a";
  reversing += {'\xE2', '\x80', '\xAE'};
  CHECK(printable(reversing) == "a\\u202e");
  CHECK(printable("\x1b[2J\n\xC2\x9B\x7F\xFF名") == "\\u001b[2J\\n\\u009b\\u007f\uFFFD名");
  CHECK(Style{true}.painted(Tone::kBad, "\x1b") == "\x1b[31m\\u001b\x1b[0m");
  CHECK(Style{false}.painted(Tone::kBad, "x") == "x");
}

TEST_CASE("Byte counts have three significant digits", "[style]") {
  CHECK(human_bytes(0) == "0 B");
  CHECK(human_bytes(1023) == "1023 B");
  CHECK(human_bytes(1536) == "1.5 KiB");
  CHECK(human_bytes((1 << 20) - 1) == "1 MiB");
  CHECK(human_bytes(12'345'678) == "11.8 MiB");
  CHECK(human_bytes(INT64_MAX) == "8 EiB");
}

TEST_CASE("A table aligns by what the eye sees", "[style]") {
  Table table(Style(), {"name", "bytes", ""});
  table.align_right(1);
  table.row().cell("重量").cell("7").cell("x");
  table.row().cell("e\u0301").cell("").cell("");
  std::string out;
  table.write(out, 0);
  CHECK(out == "name  bytes\n重量      7  x\ne\u0301\n");
  CHECK(display_width(Style{true}.painted(Tone::kGood, "e\u0301重")) == 3);
}

TEST_CASE("A table's notes go under their rows where the window is narrow", "[style]") {
  Table table(Style(), {"name"});
  table.note("why").row().cell("a").note("short").row().cell("b").note("rather a long one");
  const auto within = [&](int window) {
    std::string out;
    table.write(out, 0, window);
    return out;
  };
  CHECK(within(23) == "name  why\na     short\nb     rather a long one\n");
  CHECK(within(22) == "name\na\n  short\nb\n  rather a long one\n");
  table.row().cell("c").note("rather a long one");
  CHECK(within(22) == "name\na\n  short\nb\nc\n  these 2: rather a\n  long one\n");
}

}  // namespace
}  // namespace shardlens
