#include "shardlens/render/html_page.hpp"

#include <zlib.h>

#include <algorithm>
#include <cstdint>
#include <new>
#include <span>
#include <vector>

#include "shardlens/core/embedded.hpp"
#include "shardlens/core/text.hpp"

namespace shardlens {
namespace {

std::string_view page_asset(std::string_view name) {
  return find_embedded(embedded_assets(), name)->text;
}

/// Appends a module after those that it imports, each once and without its `import` statements.
/// They come to share one scope, so no two may declare the same name.
void append_module(std::string& script, std::string_view name,
                   std::vector<std::string_view>& seen) {
  if (std::find(seen.begin(), seen.end(), name) != seen.end()) return;
  seen.push_back(name);
  std::string_view text = page_asset(name);
  while (text.starts_with("import ")) {
    const std::size_t file = text.find("./") + 2;
    append_module(script, text.substr(file, text.find('"', file) - file), seen);
    text.remove_prefix(text.find('\n', file) + 1);
  }
  append_all(script, text, '\n');
}

std::vector<Bytef> deflated(std::string_view text) {
  uLongf size = compressBound(text.size());
  std::vector<Bytef> bytes(size);
  // With that much room, only memory can run out.
  if (compress(bytes.data(), &size, reinterpret_cast<const Bytef*>(text.data()), text.size()) !=
      Z_OK) {
    throw std::bad_alloc();
  }
  bytes.resize(size);
  return bytes;
}

/// Without padding, which `atob` does not need.
std::string base64_of(std::span<const Bytef> bytes) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  std::uint32_t bits = 0;
  unsigned count = 0;
  for (const Bytef byte : bytes) {
    bits = (bits & 0xFFU) << 8U | byte;
    for (count += 8; count >= 6; count -= 6) text += kDigits[bits >> (count - 6) & 63U];
  }
  if (count > 0) text += kDigits[bits << (6 - count) & 63U];
  return text;
}

}  // namespace

std::string html_page(std::string_view name, std::string_view json) {
  std::string page;
  std::string_view rest = page_asset("page.html");
  const auto fill = [&](std::string_view marker, std::string_view content) {
    const std::size_t position = rest.find(marker);
    append_all(page, rest.substr(0, position), content);
    rest.remove_prefix(position + marker.size());
  };
  const std::string entry = cat(name, ".js");
  std::string script;
  std::vector<std::string_view> seen;
  append_module(script, entry, seen);
  fill("{{style}}", cat(page_asset("page.css"), page_asset(cat(name, ".css"))));
  fill("{{body}}", page_asset(cat(name, ".html")));
  // Repeated layers deflate to little, and in base 64 no user's text can end the element.
  fill("{{data}}", base64_of(deflated(json)));
  fill("{{script}}", script);
  return page += rest;
}

}  // namespace shardlens
