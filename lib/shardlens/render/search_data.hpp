#pragma once

#include <string>
#include <string_view>

#include "shardlens/formats/search_json.hpp"

namespace shardlens {

/// The JSON that the scripts of `plan --html` read. It is private to them, and may change.
std::string search_data(const SearchReport& report, std::string_view title);

}  // namespace shardlens
