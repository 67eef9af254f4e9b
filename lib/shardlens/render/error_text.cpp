#include "shardlens/render/error_text.hpp"

#include <algorithm>

namespace shardlens {
namespace {

void render_excerpt(std::string& out, const Style& style, const Location& location) {
  const auto shown = [](std::string text) {
    std::replace(text.begin(), text.end(), '\t', ' ');
    return printable(text);
  };
  std::string before = shown(location.before);
  before.erase(0, before.find_first_not_of(' '));
  style.line(out, before + shown(location.after), 2);
  style.line(out, "^", 2 + display_width(before), Tone::kBad);
}

}  // namespace

void render_error(std::string& out, const Style& style, const LocatedError& error,
                  std::string_view request_name) {
  const Location& location = error.location();
  if (!location.file.empty()) {
    const std::string place =
        location.line > 0 ? cat(':', location.line, ':', location.column) : "";
    style.paint(out, Tone::kStrong, cat(location.file, place, ": "));
  }
  style.paint(out, Tone::kBad, "error: ");
  style.line(out, error.message());
  if (!location.before.empty() || !location.after.empty()) render_excerpt(out, style, location);

  std::vector<std::string> context;
  if (!error.path().empty()) context.push_back("at " + json_pointer(error.path()));
  if (!request_name.empty()) context.push_back("in " + in_quotes(request_name));
  if (!context.empty()) style.line(out, join(context, " "), 2, Tone::kFaint);
}

}  // namespace shardlens
