#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "shardlens/json/document.hpp"
#include "shardlens/json/document_stream.hpp"
#include "shardlens/json/spool.hpp"

namespace shardlens {

/// Raised only when old golden files would no longer compare equal.
inline constexpr int kGoldenFormatVersion = 1;

/// `a/foo.golden.json` for `a/foo.json`.
std::string golden_path_of(const std::string& request_path);

/// Hands out, once each, the results that a file of requests gave when they were last accepted.
/// While they are asked for in their own order it holds one at a time. It throws LocatedErrors.
class GoldenReader {
 public:
  /// Refuses a file that is no golden file, or is of a later format.
  explicit GoldenReader(std::string path);

  /// Whether any result has a trace or reasons.
  [[nodiscard]] bool has_wording() const { return has_wording_; }

  /// Takes the next result if it is this JSON, blanks apart. Most are, and need no parsing.
  bool take_if_same(std::string_view name, std::string_view compact);
  /// Takes the first result of that name, or without one if `name` is empty, so that adding a
  /// named request disturbs no other. It is valid until the next call.
  std::optional<JsonValue> take(std::string_view name);
  /// For a request that is broken, and may not even show its name: keeps the others in step.
  void skip_if_named(std::string_view name);

  struct Leftovers {
    std::int64_t count = 0;
    std::string first_name;
  };
  /// The results that nobody took.
  Leftovers finish();

 private:
  /// Where a result that was passed on the way to another lies in `passed_text_`.
  struct Passed {
    std::size_t offset;
    std::size_t size;
  };

  void check_frame();
  const std::optional<SourceText>& upcoming();
  JsonValue parse_upcoming();
  /// False only if no result has the name. The first call reads the file through.
  bool may_hold(std::string_view name);

  std::string path_;
  bool has_wording_ = false;
  std::size_t count_ = 0;
  std::vector<std::size_t> name_hashes_;
  /// Opened late, since many files may be waiting their turn.
  std::optional<DocumentStream> stream_;
  std::optional<SourceText> upcoming_;
  JsonDocument document_;
  std::multimap<std::string, Passed, std::less<>> passed_;
  Spool passed_text_;
};

/// Gathers a golden file in flat memory, and leaves the old one alone until it is whole.
class GoldenWriter {
 public:
  GoldenWriter();

  /// A result's JSON as the file has it.
  static std::string record_of(std::string_view compact);
  void add(std::string_view record);
  /// Returns false if the file already says the same.
  bool write(const std::string& path);

 private:
  Spool text_;
  bool empty_ = true;
};

}  // namespace shardlens
