#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "shardlens/json/location.hpp"
#include "shardlens/json/writer.hpp"
#include "shardlens/render/style.hpp"

namespace shardlens {

/// How a run ended, as its exit status. Of several, the largest counts.
enum class Status : std::uint8_t {
  kOk = 0,
  kFailed = 1,  ///< A check, a verification or a budget failed.
  kBadInput = 2,
};

/// Only `graph --against` writes Markdown. It is a kind of text.
enum class Format : std::uint8_t { kText, kJson, kJsonl, kMarkdown };

/// Where a run's output goes, and in what form. The library prints only through one of these.
struct Console {
  Format format = Format::kText;
  /// Results, and their style.
  std::function<void(std::string_view)> out;
  Style style;
  /// Errors in text form, and their style.
  std::function<void(std::string_view)> err;
  Style error_style;
  /// If set, is told often how many requests are done.
  std::function<void(std::int64_t)> progress;
  /// If set, is told often how far a long piece of work has come, in a few words.
  std::function<void(std::string_view)> status;
  /// If set, is told of each step, from any thread.
  std::function<void(std::string_view)> logger;

  /// The parts are worded only if somebody listens.
  template <typename... Parts>
  void log(const Parts&... parts) const {
    if (logger) logger(printable(cat(parts...)));
  }
};

/// One result being written: whole lines to `text` if `is_text()`, else one value to `json`.
struct Reply {
  Reply(std::string& out, const Console& console);

  [[nodiscard]] bool is_text() const {
    return format == Format::kText || format == Format::kMarkdown;
  }

  std::string& text;
  JsonWriter json;
  Format format;
  Style style;
  /// In a batch, the path of the file that the document came from.
  std::string_view source_path;
  /// Why the result counts as a failure, in a sentence, for a report that lists failures.
  std::string problem;
};

/// Appends an error in the console's format: text meant for `err`, or `{"name", "error"}`.
void append_refusal(std::string& out, const Console& console, const LocatedError& error,
                    std::string_view request_name = {});

/// For a command with one result, which `write` makes.
void print_reply(const Console& console, const std::function<void(Reply&)>& write);

/// For an error that ends a command.
void print_error(const Console& console, const Error& error);

}  // namespace shardlens
