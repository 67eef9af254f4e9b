#include "shardlens/render/svg.hpp"

#include "shardlens/core/embedded.hpp"
#include "shardlens/core/text.hpp"
#include "shardlens/render/style.hpp"
#include "shardlens/render/wrap.hpp"
#include "shardlens/render/xml.hpp"

namespace shardlens {
namespace {

std::string svg_class(std::string_view classes) {
  return classes.empty() ? "" : cat(" class=\"", classes, '"');
}

}  // namespace

int Svg::pixels(const std::vector<SvgSpan>& spans) {
  int count = 0;
  for (const SvgSpan& span : spans) count += display_width(printable(span.text));
  return pixels(count);
}

void Svg::text(Point at, std::string_view classes, const std::vector<SvgSpan>& spans) {
  constexpr int kMiddleToBaseline = 4;
  append_all(markup_, "<text x=\"", at.x, "\" y=\"", at.y + kMiddleToBaseline, '"',
             svg_class(classes), '>');
  for (const SvgSpan& span : spans) {
    const std::string words = xml_text(span.text);
    markup_ += span.classes.empty()
                   ? words
                   : cat("<tspan", svg_class(span.classes), '>', words, "</tspan>");
  }
  markup_ += "</text>\n";
}

void Svg::rect(const Box& box, int radius, std::string_view classes) {
  append_all(markup_, "<rect x=\"", box.at.x, "\" y=\"", box.at.y, "\" width=\"", box.width,
             "\" height=\"", box.height, "\" rx=\"", radius, '"', svg_class(classes), "/>\n");
}

void Svg::curve(Point from, Point to, std::string_view classes) {
  const int halfway = (from.x + to.x) / 2;
  append_all(markup_, "<path d=\"M", from.x, ' ', from.y, 'C', halfway, ' ', from.y, ' ', halfway,
             ' ', to.y, ' ', to.x, ' ', to.y, '"', svg_class(classes), "/>\n");
}

void Svg::place(Point at, const Svg& part) {
  append_all(markup_, "<g transform=\"translate(", at.x, ' ', at.y, ")\">\n", part.markup_,
             "</g>\n");
  width = std::max(width, at.x + part.width);
  height = std::max(height, at.y + part.height);
}

void Svg::paragraph(std::string_view words, std::string_view classes, int columns) {
  for (const std::string& line : wrap_words(words, columns)) {
    text({0, height + kLineHeight / 2}, classes, line);
    width = std::max(width, pixels(display_width(line)));
    height += kLineHeight;
  }
}

std::string Svg::document(std::string_view title) const {
  Svg paper;
  paper.rect({{}, width, height}, 10, "paper");
  return cat(R"(<svg xmlns="http://www.w3.org/2000/svg" role="img" width=")", width, "\" height=\"",
             height, "\" viewBox=\"0 0 ", width, ' ', height, "\">\n<title>", xml_text(title),
             "</title>\n<style>\n", find_embedded(embedded_assets(), "picture.css")->text,
             "</style>\n", paper.markup_, markup_, "</svg>\n");
}

}  // namespace shardlens
