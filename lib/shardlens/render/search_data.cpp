#include "shardlens/render/search_data.hpp"

#include "shardlens/explain/graph/search_text.hpp"
#include "shardlens/explain/graph/time_text.hpp"
#include "shardlens/render/report_step_data.hpp"

namespace shardlens {
namespace {

/// Opens a plan's object, with what both an estimate and a bound have.
JsonWriter& begin_page_plan(JsonWriter& json, const SearchReport& report, const Setup& setup,
                            double seconds, Size needed_bytes) {
  std::string file;
  JsonWriter file_json(file, JsonLayout::kDiffable);
  report.write_plan(file_json, setup);
  write_page_mesh(json.begin_object(), setup.mesh, setup.roles);
  json.member("options", options_text(setup)).member("file", file);
  return json.member("seconds", seconds).member("needed_bytes", needed_bytes);
}

void write_page_estimates(JsonWriter& json, const SearchReport& report,
                          std::span<const RatedPlan> plans) {
  json.begin_array();
  for (const auto& [setup, totals, time, is_close] : plans) {
    begin_page_plan(json, report, setup, time.seconds, time.needed_bytes);
    json.member("fits", time.fits).member("is_close", is_close).member("mfu", time.mfu);
    if (time.tokens_per_second) json.member("tokens_per_second", *time.tokens_per_second);
    json.member("peak_bytes", totals.memory_bytes()).member("sent_bytes", totals.bytes);
    json.member("limit", limit_of(time.split, setup.mesh).name);
    write_page_time_parts(json, time.split, setup.mesh);
    json.end_object();
  }
  json.end_array();
}

void write_page_outcome(JsonWriter& json, const SearchReport& report) {
  const SearchResult& result = report.result;
  json.member("candidates", result.candidates).member("compares_meshes", result.compares_meshes);
  if (!result.plans.empty()) json.member("margin", margin_of_doubt(result.plans[0].time));
  json.key("dropped").begin_array();
  for (const auto& [reason, count] : result.dropped) {
    json.begin_object().member("reason", reason).member("count", count).end_object();
  }
  json.end_array().key("advice").begin_array();
  for (const Advice& advice : report.advice) {
    json.begin_object().member("change", change_text(advice.change));
    json.member("needed_bytes", advice.needed_bytes).end_object();
  }
  json.end_array();
}

}  // namespace

std::string search_data(const SearchReport& report, std::string_view title) {
  const Job& job = report.job;
  const SearchResult& result = report.result;
  std::string out;
  JsonWriter json(out, JsonLayout::kCompact);
  json.begin_object().member("title", title).member("devices", job.devices);
  json.member("machine", job.machine.name).member("memory", job.machine.memory);
  json.member("batch", job.batch);
  json.member("sequence", job.outline.takes_tokens ? job.outline.sequence : 0);
  json.member("fixed", fixed_text(job.train)).key("assumptions").array(report.assumptions);
  write_page_outcome(json, report);
  write_page_estimates(json.key("best"), report, result.plans);
  write_page_estimates(json.key("others"), report, result.others);
  write_page_estimates(json.key("nearest"), report,
                       report.nearest ? std::vector{*report.nearest} : std::vector<RatedPlan>());
  json.key("bounded").begin_array();
  for (const auto& [setup, seconds, needed_bytes] : result.bounded) {
    begin_page_plan(json, report, setup, seconds, needed_bytes).end_object();
  }
  json.end_array().end_object();
  return out;
}

}  // namespace shardlens
