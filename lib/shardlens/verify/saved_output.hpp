#pragma once

#include "shardlens/verify/shards.hpp"

namespace shardlens {

/// A forward output that a gradient is given, beside what the forward kernel made of it.
struct SavedOutput {
  std::string name;
  const DistAttr& dist;
  const Shards& given;
  Shards made;
};

/// Nothing if each device is given what it makes. Where devices make the terms of a sum over some
/// of `split`, the mesh dims that split the forward inputs, it may be given the sum or any terms.
/// The counterexample is a kCannotRun of the operator `op`.
std::optional<Counterexample> check_saved_output(const SavedOutput& saved, MeshDimSet split,
                                                 const Mesh& mesh, const std::string& op);

}  // namespace shardlens
