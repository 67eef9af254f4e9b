#include "shardlens/check/golden_file.hpp"

#include <algorithm>
#include <filesystem>

#include "shardlens/formats/core_json.hpp"
#include "shardlens/json/files.hpp"

namespace shardlens {
namespace {

void check_golden_frame(JsonValue root) {
  if (!root.is_object() || !root.find("format_version")) {
    root.refuse(ErrorCode::kInvalidRequest,
                "This is no golden file: it has no format_version. `check --update` writes one.");
  }
  const JsonValue version = root.at("format_version");
  if (version.integer() != kGoldenFormatVersion) {
    version.refuse(ErrorCode::kUnsupported, "This golden file has format ", version.integer(),
                   ", and this shardlens reads format ", kGoldenFormatVersion,
                   ". Upgrade shardlens, or write it again with `check --update`.");
  }
  root.allow_keys({"format_version", "results"});
  if (!root.at("results").is_array()) root.at("results").refuse_type("a list, in [ ]");
}

JsonValue parse_golden_result(JsonDocument& document, const SourceText& text) {
  document.parse(text);
  if (document.root().is_object()) return document.root();
  throw document.locate(Error(ErrorCode::kInvalidRequest, {}, "This must be a result, in { }."));
}

bool is_same_but_for_blanks(std::string_view spaced, std::string_view compact) {
  std::size_t at = 0;
  bool in_string = false;
  bool is_escaped = false;
  for (const char c : spaced) {
    if (!in_string && (c == ' ' || c == '\n' || c == '\r')) continue;
    if (at == compact.size() || compact[at] != c) return false;
    ++at;
    if (c == '"' && !is_escaped) in_string = !in_string;
    is_escaped = c == '\\' && !is_escaped;
  }
  return at == compact.size();
}

}  // namespace

std::string golden_path_of(const std::string& request_path) {
  return std::filesystem::path(request_path).replace_extension(".golden.json");
}

GoldenReader::GoldenReader(std::string path) : path_(std::move(path)) { check_frame(); }

/// Reads the file through once, since its version may come last.
void GoldenReader::check_frame() {
  DocumentStream stream(path_);
  std::string frame = stream.enter_inner_list();
  while (const std::optional<SourceText> result = stream.next(/*may_read=*/true)) {
    ++count_;
    for (const std::string_view key : {"trace\"", "reasons\"", "warning\""}) {
      has_wording_ = has_wording_ || result->text.find(key) != std::string_view::npos;
    }
  }
  frame += stream.after_inner_list();
  JsonDocument document;
  try {
    document.parse({.text = frame, .file = path_});
    check_golden_frame(document.root());
  } catch (const Error& error) {
    throw document.locate(error);
  }
}

const std::optional<SourceText>& GoldenReader::upcoming() {
  if (!stream_) stream_.emplace(path_).enter_inner_list();
  if (!upcoming_) upcoming_ = stream_->next(/*may_read=*/true);
  return upcoming_;
}

JsonValue GoldenReader::parse_upcoming() {
  return parse_golden_result(document_, upcoming().value_or(SourceText()));
}

bool GoldenReader::may_hold(std::string_view name) {
  const std::hash<std::string_view> hash;
  if (name_hashes_.empty()) {
    name_hashes_.reserve(count_);
    DocumentStream stream(path_);
    stream.enter_inner_list();
    JsonDocument document;
    while (const std::optional<SourceText> result = stream.next(/*may_read=*/true)) {
      name_hashes_.push_back(hash(name_in(parse_golden_result(document, *result))));
    }
    std::sort(name_hashes_.begin(), name_hashes_.end());
  }
  return std::binary_search(name_hashes_.begin(), name_hashes_.end(), hash(name));
}

bool GoldenReader::take_if_same(std::string_view name, std::string_view compact) {
  const std::optional<SourceText>& next = upcoming();
  if (!next || passed_.contains(name) || !is_same_but_for_blanks(next->text, compact)) return false;
  upcoming_.reset();
  return true;
}

std::optional<JsonValue> GoldenReader::take(std::string_view name) {
  if (const auto first = passed_.lower_bound(name);
      first != passed_.end() && first->first == name) {
    document_.parse({.text = passed_text_.read(first->second.offset, first->second.size)});
    passed_.erase(first);
    return document_.root();
  }
  for (; upcoming(); upcoming_.reset()) {
    const std::string_view text = upcoming_.value_or(SourceText()).text;
    const JsonValue result = parse_upcoming();
    if (name_in(result) == name) {
      upcoming_.reset();
      return result;
    }
    // The search for a new request's result would otherwise pass, and keep, all the others.
    constexpr std::size_t kFewPassed = 32;
    if (passed_.size() >= kFewPassed && !may_hold(name)) break;
    passed_.emplace(name_in(result), Passed{passed_text_.size(), text.size()});
    passed_text_.append(text);
  }
  return std::nullopt;
}

void GoldenReader::skip_if_named(std::string_view name) {
  if (upcoming() && name_in(parse_upcoming()) == name) upcoming_.reset();
}

GoldenReader::Leftovers GoldenReader::finish() {
  Leftovers leftovers{length(passed_)};
  std::size_t earliest = passed_text_.size();
  for (const auto& [name, passed] : passed_) {
    if (passed.offset >= earliest) continue;
    earliest = passed.offset;
    leftovers.first_name = name;
  }
  for (; upcoming(); upcoming_.reset()) {
    if (leftovers.count++ == 0) leftovers.first_name = name_in(parse_upcoming());
  }
  return leftovers;
}

GoldenWriter::GoldenWriter() {
  text_.append(cat("{\n  \"format_version\": ", kGoldenFormatVersion, ",\n  \"results\": ["));
}

std::string GoldenWriter::record_of(std::string_view compact) {
  std::string text;
  JsonWriter(text, JsonLayout::kDiffable).value(JsonDocument(compact).root());
  if (text.size() >= limits::kWholeFileBytes / 2) {
    refuse(ErrorCode::kLimitExceeded, {},
           "This result is too large for a golden file; the limit is ",
           limits::kWholeFileBytes >> 21U, " MiB.");
  }
  std::string record;
  for (std::size_t begin = 0; begin < text.size();) {
    const std::size_t end = std::min(text.find('\n', begin), text.size());
    record.append("\n    ").append(text, begin, end - begin);
    begin = end + 1;
  }
  return record;
}

void GoldenWriter::add(std::string_view record) {
  if (!std::exchange(empty_, false)) text_.append(",");
  text_.append(record);
}

bool GoldenWriter::write(const std::string& path) {
  text_.append("\n  ]\n}\n");
  if (file_holds(path, text_)) return false;
  write_file(path, text_);
  return true;
}

}  // namespace shardlens
