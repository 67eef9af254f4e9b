#include "shardlens/run/graph_run.hpp"

#include "support/catch.hpp"

namespace shardlens {

TEST_CASE("Byte counts take binary and decimal units", "[graph]") {
  CHECK(parse_byte_count("0") == 0);
  CHECK(parse_byte_count("201326592") == 201'326'592);
  CHECK(parse_byte_count("192MiB") == 201'326'592);
  CHECK(parse_byte_count("1.5 gb") == 1'500'000'000);
  for (const char* bad : {"", "MiB", "-1", "12 M", "nan", "inf", "1e30", "9000000TiB"}) {
    CHECK_THROWS_WITH(parse_byte_count(bad), has_text("not a count of bytes"));
  }
}

}  // namespace shardlens
