#pragma once

#include "shardlens/explain/graph/account.hpp"
#include "shardlens/json/writer.hpp"

// Members of the object that is open, as the scripts of the HTML pages read them.

namespace shardlens {

/// `mesh`: the name, the size and the roles of each dim.
void write_page_mesh(JsonWriter& json, const Mesh& mesh, const Roles& roles);

/// `parts`: the name, the use and the seconds of each part that takes any time.
void write_page_time_parts(JsonWriter& json, const TimeSplit& split, const Mesh& mesh);

/// `memory`, and where they apply `training` and `time`.
void write_report_step(JsonWriter& json, const GraphAccount& account);

}  // namespace shardlens
