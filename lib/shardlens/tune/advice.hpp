#pragma once

#include "shardlens/tune/search.hpp"

namespace shardlens {

/// A change to a job in which nothing fits, with a plan that would then.
struct JobChange {
  enum class Kind : std::uint8_t {
    kDevices,
    kMachine,
    kFused,
    kFreeOptions,  ///< Leave to the search the options that the plan fixes.
    kSequence,
  };

  Kind kind = Kind::kDevices;
  /// The new count of devices, or length of a sequence.
  Size size = 0;
  std::string machine;
};

/// The job with that change, or nothing where it cannot be made.
using JobChanger = std::function<std::optional<Job>(const JobChange&)>;

struct Advice {
  JobChange change;
  Size needed_bytes = 0;
};

/// Tries each kind of change, the least first, and keeps only those under which a plan fits.
std::vector<Advice> find_advice(const Job& job, const std::vector<Machine>& machines,
                                const JobChanger& changed, int threads);

}  // namespace shardlens
