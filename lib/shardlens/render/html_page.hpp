#pragma once

#include <string>
#include <string_view>

namespace shardlens {

/// One file that needs no other and no network: assets/NAME.html, with page.css and NAME.css for
/// its style, NAME.js and all that it imports for its script, and `json` for that to read.
std::string html_page(std::string_view name, std::string_view json);

}  // namespace shardlens
