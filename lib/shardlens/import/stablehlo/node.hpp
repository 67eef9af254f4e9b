#pragma once

#include "shardlens/import/compose.hpp"
#include "shardlens/import/factor_rule.hpp"
#include "shardlens/import/stablehlo/syntax.hpp"

namespace shardlens {

/// One StableHLO operator, as a converter sees it.
///
/// Inside a `shard_map` every tensor has `lead` more dims in front, one for each mesh dim, that say
/// whose copy it is; see manual.hpp. To a converter they are batch dims that all operands share.
struct HloNode : ForeignNode {
  const HloOp& op;
  int lead = 0;
  /// With the leading dims.
  std::vector<HloType> results;

  [[nodiscard]] const Shape& shape() const { return results.front().shape; }
  [[nodiscard]] DType dtype() const { return results.front().dtype; }

  /// An attribute's distinct dims of a tensor of `rank`, counted with the leading ones.
  [[nodiscard]] Integers dims(std::string_view names, int rank) const;
  /// The same, after the leading dims themselves.
  [[nodiscard]] Integers batch_dims(std::string_view names, int rank) const;
  /// Such dims, from numbers that count without the leading ones.
  [[nodiscard]] Integers shifted(const Integers& given, int rank) const;
  [[nodiscard]] int dim(std::string_view names, int rank) const;
  /// An attribute's `each` numbers for every dim of `rank`, with `usual` where it gives none.
  [[nodiscard]] Integers by_dim(std::string_view names, int rank, Size usual, int each = 1) const;
};

using HloConverter = Values (*)(const HloNode& node);

struct HloConversion {
  /// Separated by spaces.
  std::string_view kinds;
  HloConverter convert = nullptr;
};

/// Each family has a file of its own.
std::span<const HloConversion> hlo_elementwise_conversions();
std::span<const HloConversion> hlo_shape_conversions();
std::span<const HloConversion> hlo_index_conversions();
std::span<const HloConversion> hlo_reduction_conversions();
std::span<const HloConversion> hlo_product_conversions();
std::span<const HloConversion> hlo_custom_conversions();

/// For any operator but calls, control flow, shardings and collectives.
Values convert_hlo_op(const HloNode& node);

/// Every output from all inputs. `whole` are dims of the inputs; any other that an input has in
/// the first output's size is parallel.
Values map_hlo_elements(const HloNode& node, const Integers& whole = {});

/// Its one element, if it has but one and that is known.
std::optional<double> known_hlo_scalar(Value value);
/// `LT`
std::string hlo_direction_of(const HloOp& compare);

/// How the operator's region combines two values, if it is one of the usual ways.
std::optional<Reduction> hlo_reduction_of(const HloOp& op);
/// Our operator that combines two tensors in that way.
std::string_view combining_op(Reduction reduction);

/// The dims of its first operand that XLA's partitioner gathers, though a kernel could split them:
/// all of a `top_k`'s or a Fourier transform's, and that along which a total runs.
Integers dims_whole_in_xla(const HloNode& node);

/// A part of `x` that has `shape`. Where a dim that it shortens is split, it is a partial sum.
Value look_up_hlo_part(const HloNode& node, Value x, const Shape& shape);

/// The greatest elements of the first input, as many as the results have along `axis`, and their
/// places.
Values hlo_top_k_along(const HloNode& node, Size axis);
/// Keeps the type of `x`, and returns it if there are no `dims`.
Value reduce_hlo_dims(const ForeignNode& node, Value x, Reduction reduction, const Integers& dims,
                      bool keep_dims = false);
/// These return `x` itself if there is nothing to do.
Value permute_hlo_dims(const ForeignNode& node, Value x, const Integers& order);
Value expand_hlo_dims(const ForeignNode& node, Value x, const Shape& shape);
/// The order that undoes `order`.
Integers inverse_order(const Integers& order);
/// The dims below `rank` that are not `listed`.
Integers other_dims(int rank, const Integers& listed);

}  // namespace shardlens
