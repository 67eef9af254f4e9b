#pragma once

#include "shardlens/check/graph_change.hpp"
#include "shardlens/json/writer.hpp"
#include "shardlens/render/style.hpp"

namespace shardlens {

/// Unless it is `in_full`, each table keeps its first rows and counts the rest.
void render_graph_change(std::string& out, const Style& style, const GraphChange& change,
                         bool in_full, std::optional<int> window = std::nullopt);

/// The same as GitHub's Markdown, with every name and reason in a code span.
void render_graph_change_as_markdown(std::string& out, const GraphChange& change, bool in_full);

void write_graph_change(JsonWriter& json, const GraphChange& change);

}  // namespace shardlens
