// The input is a file of requests or reshards: its encoding, its framing, its JSON, and the rules
// behind it. With a form feed it is for `check`, and whatever follows is its golden file.

#include "harness.hpp"
#include "shardlens/run/check.hpp"
#include "support/scratch.hpp"

namespace shardlens::fuzz {
namespace {

void check_against_golden(std::string_view requests, std::string_view golden, Format format) {
  // A golden file is found by its name, so it cannot be a MemoryFile.
  const ScratchFolder folder;
  const BatchInput input{.paths = {folder.write("a.json", requests)}, .jobs = 1};
  if (!golden.empty()) folder.write("a.golden.json", golden);
  check_printing(format, [&](const Console& console) { run_check(input, {}, console); });
}

}  // namespace

void run_one(std::string_view input) {
  if (const std::size_t cut = input.find('\f'); cut != std::string_view::npos) {
    const Format format = input.size() % 2 == 0 ? Format::kText : Format::kJson;
    check_against_golden(input.substr(0, cut), input.substr(cut + 1), format);
    return;
  }
  const MemoryFile file(input);
  const BatchInput batch{.paths = {file.path()}, .jobs = 1};
  if (input.find("\"from\"") != std::string_view::npos) {
    check_reshards(batch);
  } else {
    check_inference(batch);
  }
}

}  // namespace shardlens::fuzz
