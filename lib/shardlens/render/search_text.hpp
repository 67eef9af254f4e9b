#pragma once

#include "shardlens/formats/search_json.hpp"
#include "shardlens/render/style.hpp"

namespace shardlens {

/// `width` is the columns to keep within, if there is a window to fit.
void render_search(std::string& out, const Style& style, const SearchReport& report,
                   std::optional<int> width);

}  // namespace shardlens
