#include "shardlens/formats/search_json.hpp"

#include "shardlens/explain/graph/search_text.hpp"
#include "shardlens/explain/graph/time_text.hpp"
#include "shardlens/formats/graph_result_json.hpp"

namespace shardlens {
namespace {

void write_rated_plan(JsonWriter& json, const SearchReport& report, const RatedPlan& plan) {
  report.write_plan(json.begin_object().key("plan"), plan.setup);
  write_step_totals(json.key("totals"), plan.totals, plan.time);
  json.member("needed_bytes", plan.time.needed_bytes);
  json.member("limited_by", limit_of(plan.time.split, plan.setup.mesh).name);
  json.member("too_close", plan.is_close).end_object();
}

}  // namespace

void write_search_report(JsonWriter& json, const SearchReport& report) {
  const SearchResult& result = report.result;
  json.begin_object().key("plans").begin_array();
  for (const RatedPlan& plan : result.plans) write_rated_plan(json, report, plan);
  json.end_array().member("candidates", result.candidates);
  json.member("candidates_are", result.compares_meshes ? "meshes" : "plans");
  json.key("dropped").begin_array();
  for (const auto& [reason, count] : result.dropped) {
    json.begin_inline_object().member("count", count).member("reason", reason).end_object();
  }
  json.end_array();
  if (report.nearest) write_rated_plan(json.key("nearest"), report, *report.nearest);
  json.key("advice").begin_array();
  for (const Advice& advice : report.advice) {
    json.begin_inline_object().member("change", change_text(advice.change));
    json.member("needed_bytes", advice.needed_bytes).end_object();
  }
  json.end_array().key("assumptions").array(report.assumptions).end_object();
}

}  // namespace shardlens
