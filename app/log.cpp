#include "log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

namespace shardlens::app {

std::function<void(std::string_view)> make_logger() {
  const auto logger = std::make_shared<spdlog::logger>(
      "shardlens", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  logger->set_pattern("[%T.%f] %v");
  return [logger](std::string_view line) {
    logger->log(spdlog::level::info, spdlog::string_view_t(line.data(), line.size()));
  };
}

}  // namespace shardlens::app
