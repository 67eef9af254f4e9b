// The input is a file of requests: its encoding, its framing, its JSON, and the rules behind it.

#include "harness.hpp"

void shardlens::fuzz::run_one(std::string_view input) {
  const MemoryFile file(input);
  check_inference({.paths = {file.path()}, .jobs = 1});
}
