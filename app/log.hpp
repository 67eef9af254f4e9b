#pragma once

#include <functional>
#include <string_view>

namespace shardlens::app {

/// A logger to standard error. Only log.cpp knows spdlog, which is slow to compile.
std::function<void(std::string_view)> make_logger();

}  // namespace shardlens::app
