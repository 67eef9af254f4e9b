// Each line of the input is a flag and its value: `--mesh dp=2,mp=3`.

#include "harness.hpp"
#include "shardlens/formats/request_flags.hpp"
#include "shardlens/formats/reshard_json.hpp"
#include "shardlens/run/comparison.hpp"

void shardlens::fuzz::run_one(std::string_view input) {
  RequestFlags flags;
  ReshardFlags reshard;
  for (const std::string& line : parts_of(input, '\n')) {
    const std::string flag = line.substr(0, line.find(' '));
    const std::string value = line.substr(std::min(flag.size() + 1, line.size()));
    if (flag == "--op") flags.op = value;
    if (flag == "--mesh") reshard.mesh = flags.mesh = value;
    if (flag == "--dtype") reshard.dtype = flags.dtype = value;
    if (flag == "--input") flags.inputs.push_back(value);
    if (flag == "--output") flags.outputs.push_back(value);
    if (flag == "--attr") flags.attributes.push_back(value);
    if (flag == "--reverse") flags.reverse = true;
    if (flag == "--claim-input") flags.claimed_inputs.push_back(value);
    if (flag == "--shape") reshard.shape = value;
    if (flag == "--from") reshard.from = value;
    if (flag == "--to") reshard.to = value;
    if (flag == "--bandwidth") reshard.bandwidth = value;
    if (flag == "--max-bytes") {
      allowing_refusal([&] { require(parse_byte_count(value) >= 0, "it is a count", value); });
    }
    if (flag == "--max-growth") {
      allowing_refusal([&] { require(parse_percentage(value) >= 0, "it is a share", value); });
    }
  }
  allowing_refusal([&] {
    if (reshard.from) {
      check_reshards({.document = reshard_request_from_flags(reshard), .jobs = 1});
    } else {
      check_inference({.document = request_from_flags(flags), .jobs = 1});
    }
  });
}
