#pragma once

#include <string>
#include <string_view>

#include "shardlens/explain/graph/account.hpp"
#include "shardlens/formats/search_json.hpp"

namespace shardlens {

/// The page of `graph --html`. Its sources are assets/report*.
std::string html_report(const GraphAccount& account, std::string_view title);

/// The page of `plan --html`. Its sources are assets/plan*.
std::string html_report(const SearchReport& report, std::string_view title);

}  // namespace shardlens
