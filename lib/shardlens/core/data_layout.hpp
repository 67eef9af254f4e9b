#pragma once

#include <cstdint>
#include <string_view>

namespace shardlens {

/// The memory-order tag that `transfer_layout` reads and writes, with Paddle's numbering.
/// It has nothing to do with how a tensor is spread over devices; that is its DistAttr.
enum class DataLayout : std::uint8_t {
  kUndefined,
  kNhwc,
  kNchw,
  kNcdhw,
  kNdhwc,
  kOneDnn,
  kSparseCoo,
  kSparseCsr,
  kPstringUnion,
  kStrided,
};

/// `NCHW`
std::string_view name_of(DataLayout layout);

/// Takes Paddle's names in any letter case, and refuses the rest.
DataLayout parse_data_layout(std::string_view name);

/// Takes Paddle's numbers, with -1 for undefined, and refuses the rest.
DataLayout data_layout_from_number(std::int64_t number);

}  // namespace shardlens
