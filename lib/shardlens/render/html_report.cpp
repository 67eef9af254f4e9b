#include "shardlens/render/html_report.hpp"

#include "shardlens/render/html_page.hpp"
#include "shardlens/render/report_data.hpp"
#include "shardlens/render/search_data.hpp"

namespace shardlens {

std::string html_report(const GraphAccount& account, std::string_view title) {
  return html_page("report", report_data(account, title));
}

std::string html_report(const SearchReport& report, std::string_view title) {
  return html_page("plan", search_data(report, title));
}

}  // namespace shardlens
