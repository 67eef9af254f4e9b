#pragma once

#include <optional>
#include <string>
#include <variant>

#include "shardlens/core/call.hpp"

namespace shardlens {

/// A new dim of size 1.
struct Singleton {
  bool operator==(const Singleton&) const = default;
};

/// An input dim, unchanged.
struct InputDim {
  int dim = 0;
  bool operator==(const InputDim&) const = default;
};

/// Two or more input dims merged, major first.
struct Flatten {
  Axes dims;
  bool operator==(const Flatten&) const = default;
};

/// One piece of an input dim, or of several merged: 24 cut into (4, 6) has pieces 0 and 1.
struct Split {
  Axes dims;
  Shape pieces;
  int piece = 0;
  bool operator==(const Split&) const = default;
};

/// How one output dim of a view is made from the input's dims.
using DimTrans = std::variant<Singleton, InputDim, Flatten, Split>;

/// A DimTrans for each output dim.
using View = SmallVector<DimTrans, 6>;

/// A Flatten of no dims is a Singleton, and of one dim is that dim.
DimTrans make_flatten(const Axes& dims);

/// `[6, 12, 48, 24]` to `[1, 72, 48, 4, 6]` is a Singleton, a Flatten, an InputDim and two Splits.
/// Both shapes hold the same number of elements. A run-time size in `to` is a copy of the one at
/// the same place in `from`, unless it is at `inferred`.
void fill_reshape_view(const Shape& from, const Shape& to, std::optional<int> inferred, View& view);

/// Output dim i is input dim `order[i]`.
View permutation_view(const Axes& order);

/// The shape that a view makes of `from`.
Shape view_shape(const View& view, const Shape& from);

/// The view that undoes `view`, which is applied to a tensor of shape `from`.
View invert(const View& view, const Shape& from);

/// `Split(Flatten(InputDim(0), InputDim(1)), (4, 6), 0)`
void append(std::string& out, const DimTrans& trans);

}  // namespace shardlens
