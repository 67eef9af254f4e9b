#include "shardlens/check/check_json.hpp"

#include "shardlens/check/graph_change_text.hpp"
#include "shardlens/formats/core_json.hpp"
#include "shardlens/json/document.hpp"

namespace shardlens {
namespace {

void write_check_failure(JsonWriter& json, const CheckedCase& failure) {
  write_name(json.begin_object(), failure.name);
  json.member("file", portable_path(failure.file));
  if (failure.line > 0) json.member("line", failure.line);
  write_differences(json.member("problem", failure.problem).key("differences"),
                    failure.differences);
  if (failure.change) write_graph_change(json.key("change"), *failure.change);
  if (failure.error) write_error(json.key("error"), *failure.error);
  json.end_object();
}

}  // namespace

void write_differences(JsonWriter& json, const Differences& differences) {
  json.begin_array();
  for (const auto& [where, owner, expected, found] : differences) {
    json.begin_inline_object().member("where", where);
    if (!expected.empty()) json.member("expected", JsonDocument(expected).root());
    if (!found.empty()) json.member("found", JsonDocument(found).root());
    json.end_object();
  }
  json.end_array();
}

void write_check_result(JsonWriter& json, std::int64_t passed,
                        const std::vector<CheckedCase>& failures,
                        const std::vector<std::string>& updated_files) {
  json.begin_object().member("passed", passed).member("failed", failures.size());
  json.key("updated").begin_array();
  for (const std::string& file : updated_files) json.value(portable_path(file));
  json.end_array().key("failures").begin_array();
  for (const CheckedCase& failure : failures) write_check_failure(json, failure);
  json.end_array().end_object();
}

}  // namespace shardlens
