#pragma once

#include "shardlens/import/stablehlo/node.hpp"
#include "shardlens/import/stablehlo/shardings.hpp"

// Inside a `shard_map` each device has a tensor of its own. Together they are one tensor with a
// leading dim for each mesh dim, split over it; that dim has size 1 where the devices all have the
// same. The body's collectives are then views and reductions of those dims between pinned layouts,
// which are planned, priced and verified like any others.

namespace shardlens {

/// Moves the shards of `x` along the `manual` mesh dims into its leading dims, and back. `layout`
/// is that of `x` without them.
Value enter_manual(const ForeignNode& node, Value x, const DistAttr& layout, MeshDimSet manual,
                   const Mesh& mesh);
Value leave_manual(const ForeignNode& node, Value x, const DistAttr& layout, MeshDimSet manual,
                   const Mesh& mesh);

/// `pin`, which may be absent, for a tensor of `shape` with leading dims.
LayoutPin manual_pin(const std::optional<LayoutPin>& pin, const Shape& shape, MeshDimSet manual,
                     const Mesh& mesh);

/// `x` with at least the leading sizes `lead`.
Value with_lead(const ForeignNode& node, Value x, const Shape& lead);

/// A constant with size 1 in each leading dim along which its elements are known to be the same.
Value narrowed_constant(ModelBuilder& builder, Value x, int lead);

bool is_hlo_collective(std::string_view kind);
/// A collective or `partition_id`.
Values convert_hlo_collective(const HloNode& node, MeshDimSet manual, const Mesh& mesh);

}  // namespace shardlens
