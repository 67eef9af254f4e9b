#include "terminal.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <system_error>
#include <utility>

#include "log.hpp"
#include "shardlens/json/files.hpp"

namespace shardlens::app {
namespace {

std::string_view environment_value(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

bool is_capable_terminal(int descriptor) {
  return ::isatty(descriptor) != 0 && environment_value("TERM") != "dumb";
}

Style style_for(int descriptor) {
  return {.colour = is_capable_terminal(descriptor) && environment_value("NO_COLOR").empty()};
}

}  // namespace

Console Terminal::console(Format format, bool verbose) {
  Console console{.format = format,
                  .out = [this](std::string_view text) { write_results(text); },
                  .style = style_for(STDOUT_FILENO),
                  .err = [this](std::string_view text) { write_errors(text); },
                  .error_style = style_for(STDERR_FILENO)};
  if (verbose) {
    console.logger = make_logger();
  } else if (is_capable_terminal(STDERR_FILENO)) {
    console.progress = [this](std::int64_t done) { show_progress(done); };
    console.status = [this](std::string_view text) { show_status(text); };
  }
  return console;
}

void Terminal::write_results(std::string_view text) {
  if (progress_shown_ && ::isatty(STDOUT_FILENO) != 0) clear_progress();
  const int cause = write_fully(STDOUT_FILENO, text);
  if (cause == 0) return;
  // Other threads may be waiting for input, so the process ends from here. A closed pipe usually
  // has already ended it, by a signal, and this is the status that a shell would give that.
  if (cause == EPIPE) std::_Exit(128 + SIGPIPE);
  write_errors(
      cat("error: Cannot write the results: ", std::generic_category().message(cause), ".\n"));
  std::_Exit(static_cast<int>(Status::kBadInput));
}

void Terminal::write_errors(std::string_view text) {
  clear_progress();
  write_fully(STDERR_FILENO, text);
}

void Terminal::show_progress(std::int64_t done) {
  // A count is of use only when requests come faster than anybody could follow them.
  constexpr std::int64_t kFewRequests = 20;
  if (done < kFewRequests || Clock::now() < next_progress_) return;
  show_status(cat(counted(done, "request"), " done"));
}

void Terminal::show_status(std::string_view text) {
  if (Clock::now() < next_progress_) return;
  next_progress_ = Clock::now() + std::chrono::milliseconds(100);
  write_errors(cat(text, '\r'));
  progress_shown_ = true;
}

void Terminal::clear_progress() {
  if (std::exchange(progress_shown_, false)) write_fully(STDERR_FILENO, "\x1b[K");
}

std::optional<int> terminal_width() {
  winsize window{};
  if (::ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) != 0 || window.ws_col == 0) return std::nullopt;
  return window.ws_col;
}

}  // namespace shardlens::app
