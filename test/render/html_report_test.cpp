#include "shardlens/render/html_report.hpp"

#include "support/catch.hpp"

// What the page does with its data is tested in a browser: see test/browser.

namespace shardlens {

TEST_CASE("no name can leave the report's data", "[show]") {
  const std::string hostile = "</script><!--{{script}}";
  ShardedModel sharded;
  sharded.model.tensors.push_back({hostile, Shape{4}});
  sharded.layouts.push_back(DistAttr::replicated(1));
  sharded.tensors.push_back({0});

  const std::string page = html_report(sharded, hostile);
  const std::string_view opening = R"(type="application/json">)";
  const std::size_t begin = page.find(opening) + opening.size();
  const std::string data = page.substr(begin, page.find('<', begin) - begin);
  CHECK_THAT(data, has_text(R"("name":"\u003c/script>\u003c!--{{script}}")"));
  CHECK(data.ends_with(R"("warnings":[]})"));
  CHECK_THAT(page, has_text("startReport();") && !has_text("{{style}}") && !has_text("{{data}}"));
}

}  // namespace shardlens
