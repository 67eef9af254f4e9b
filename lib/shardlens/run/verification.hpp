#pragma once

#include "shardlens/ops/infer.hpp"
#include "shardlens/run/batch.hpp"

namespace shardlens {

struct VerificationOptions {
  RuleSet rules = RuleSet::kDefault;
  std::uint64_t seed = 0;
};

/// Verifies each request's claim, or else our answer to it, and prints the verdicts.
Status run_verification(const BatchInput& input, const VerificationOptions& options,
                        const Console& console);

}  // namespace shardlens
