#pragma once

#include <chrono>

#include "shardlens/run/console.hpp"

namespace shardlens::app {

/// The process's standard output and standard error.
class Terminal {
 public:
  Terminal() = default;
  ~Terminal() { clear_progress(); }
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;

  /// With colour and progress only where a person is watching. It must not outlive this.
  Console console(Format format, bool verbose);

 private:
  using Clock = std::chrono::steady_clock;

  /// Ends the process if the results cannot be written.
  void write_results(std::string_view text);
  void write_errors(std::string_view text);
  void show_progress(std::int64_t done);
  void show_status(std::string_view text);
  void clear_progress();

  Clock::time_point next_progress_ = Clock::now() + std::chrono::milliseconds(500);
  bool progress_shown_ = false;
};

/// The columns of the window that standard output goes to, if it goes to one.
std::optional<int> terminal_width();

}  // namespace shardlens::app
