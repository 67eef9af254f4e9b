#pragma once

#include <string>
#include <string_view>

namespace shardlens {

/// Any bytes as the text of an XML element or attribute: printable, with markup escaped.
std::string xml_text(std::string_view text);

}  // namespace shardlens
