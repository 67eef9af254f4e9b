#pragma once

#include "shardlens/json/writer.hpp"
#include "shardlens/tune/advice.hpp"

namespace shardlens {

/// All that `plan` found.
struct SearchReport {
  const Job& job;
  /// What was taken for granted, in whole sentences.
  std::vector<std::string> assumptions;
  /// Writes a plan as its file would have it.
  std::function<void(JsonWriter&, const Setup&)> write_plan;
  SearchResult result;
  /// Where nothing fits.
  std::optional<RatedPlan> nearest;
  std::vector<Advice> advice;
};

/// The result of `plan`, as one object.
void write_search_report(JsonWriter& json, const SearchReport& report);

}  // namespace shardlens
