#include "shardlens/render/html_report.hpp"

#include "shardlens/planner/planner.hpp"
#include "support/catch.hpp"

// What the page does with its data is tested in a browser: see test/browser.

namespace shardlens {

TEST_CASE("no name can leave the report's data", "[show]") {
  const auto page_around_data = [](const std::string& name) {
    Model model;
    model.tensors.push_back({name, Shape{4}, DType::kFloat32, TensorRole::kInput});
    std::string page = html_report(GraphAccount(plan_program(model)), name);
    const std::string_view opening = R"(type="application/octet-stream">)";
    const std::size_t begin = page.find(opening) + opening.size();
    return page.erase(begin, page.find('<', begin) - begin);
  };
  const std::string page = page_around_data("</script><!--{{script}}");
  CHECK(page == page_around_data("x"));
  CHECK_THAT(page, has_text("class RowList") && !has_text("{{") && !has_text("\nimport "));
}

}  // namespace shardlens
