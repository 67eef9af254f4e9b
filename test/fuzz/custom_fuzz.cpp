// The input is a custom rule: `RULE|WHOLE|SIZES|INPUT|...`, each input as `--input` takes it.
// One that starts with `>` is an output, and makes the direction reverse.

#include <array>

#include "harness.hpp"
#include "shardlens/formats/request_flags.hpp"

void shardlens::fuzz::run_one(std::string_view input) {
  constexpr std::array kAttributes{"rule=", "whole=", "sizes="};
  RequestFlags flags{.op = "custom", .mesh = "2,3,2"};
  std::size_t position = 0;
  for (const std::string& field : parts_of(input, '|')) {
    if (position < kAttributes.size()) {
      if (!field.empty()) flags.attributes.push_back(kAttributes[position] + field);
    } else if (field.starts_with('>')) {
      flags.outputs.push_back(field.substr(1));
    } else {
      flags.inputs.push_back(field);
    }
    ++position;
  }
  flags.reverse = !flags.outputs.empty();
  allowing_refusal([&] { check_inference({.document = request_from_flags(flags), .jobs = 1}); });
}
