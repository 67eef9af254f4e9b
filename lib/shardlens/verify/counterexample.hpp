#pragma once

#include <string>
#include <vector>

#include "shardlens/verify/array.hpp"

namespace shardlens {

/// One place where the devices do not hold what the layouts promise.
struct Counterexample {
  enum class Kind : std::uint8_t {
    kCannotRun,  ///< The device's shards do not suit the operator; see `detail`.
    kShape,      ///< A shard has `found_shape` where its layout gives it `expected_shape`.
    kReplica,    ///< `other_device` holds `expected` and its replica `device` holds `found`.
    kValue,      ///< The unsplit run gives `expected` and the devices give `found`.
  };

  Kind kind = Kind::kValue;
  /// The tensor's name, or the operator's for kCannotRun.
  std::string tensor;
  /// Row-major positions in the mesh.
  Size device = 0;
  Size other_device = 0;
  /// An index of the whole tensor.
  Index element;
  double expected = 0;
  double found = 0;
  /// What the tensor owed: `found` is then the reduction over `device` and its peers.
  PartialStatus partial;
  Shape expected_shape;
  Shape found_shape;
  std::string detail;
};

/// `cannot_run`, `shape`, `replica` or `value`.
std::string_view name_of(Counterexample::Kind kind);

/// One sentence, such as `out[0, 3] should be 1.25, but device 1 (mp=1) has -0.5.`
std::string describe_counterexample(const Counterexample& example, const Mesh& mesh);

}  // namespace shardlens
