#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "shardlens/json/value.hpp"
#include "shardlens/run/batch.hpp"

// What the fuzz targets share. Any input may be refused with an Error; a crash, a hang, another
// exception and a broken `require` are findings.

namespace shardlens::fuzz {

/// Each target defines this.
void run_one(std::string_view input);

/// Changes an input in a way that keeps its syntax: changes a number, or swaps, repeats or drops a
/// word or a bracketed part. A target whose input is not text sets its own.
extern std::string (*mutated)(std::string_view input, unsigned seed);

/// A size, an axis or a count: small, or at the edge of an integer type.
std::int64_t awkward_integer(unsigned seed);

void require(bool holds, std::string_view what, std::string_view evidence);

/// Runs `action`, and holds any refusal to being a message that says something.
void allowing_refusal(const std::function<void()>& action);

std::vector<std::string> parts_of(std::string_view text, char separator);

/// Runs `command` on a console of this format, and requires its JSON to be JSON and its text to
/// hold nothing that a terminal would obey.
void check_printing(Format format, const std::function<void(const Console&)>& command);

/// Answers the requests as `infer` does, in text and in JSON. Each answer must be legal, and must
/// be the same for the request written out and read back.
void check_inference(const BatchInput& input);

/// Likewise as `reshard` does.
void check_reshards(const BatchInput& input);

/// A file that lives in memory.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view content);
  ~MemoryFile();
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;

  [[nodiscard]] std::string path() const { return cat("/proc/self/fd/", descriptor_); }

 private:
  int descriptor_;
};

}  // namespace shardlens::fuzz
