#include "shardlens/import/stablehlo/node.hpp"

// A device that knows where its shard begins can look up or write just the elements that it holds.
// What it looks up is then one term of a sum, with zeros for the rest, as XLA partitions them too.

namespace shardlens {
namespace {

Reduction hlo_masked_sum(DType dtype) {
  return dtype == DType::kBool ? Reduction::kAny : Reduction::kSum;
}

/// The factors of a gather's or a scatter's three tensors. `slices` is the gather's result, or the
/// scatter's updates.
struct HloIndexing {
  FactorRule::Dims operand;
  FactorRule::Dims indices;
  FactorRule::Dims slices;
  /// Those that number the lookups, and that the operand lacks.
  std::vector<FactorRule::Factor> lookups;
};

struct HloIndexNames {
  std::string_view window;
  std::string_view collapsed;
  std::string_view operand_batch;
  std::string_view indices_batch;
};

HloIndexing hlo_indexing(const HloNode& node, FactorRule& rule, const Shape& operand,
                         const Shape& indices, const Shape& slices, const HloIndexNames& names) {
  HloIndexing found{rule.add(operand), rule.add(indices),
                    FactorRule::Dims(static_cast<std::size_t>(slices.size()))};
  const Integers window = node.dims(names.window, slices.size());
  const Integers operand_batch = node.batch_dims(names.operand_batch, operand.size());
  const Integers indices_batch = node.batch_dims(names.indices_batch, indices.size());
  Integers absent = node.dims(names.collapsed, operand.size());
  absent.append(operand_batch);
  const Integers windowed = other_dims(operand.size(), absent);
  const int vector_dim =
      node.shifted({node.op.attributes.integer("index_vector_dim", 0)}, indices.size() + 1)[0];
  const Integers numbering = other_dims(indices.size(), {vector_dim});
  const Integers numbered = other_dims(slices.size(), window);
  if (windowed.size() != window.size() || numbering.size() != numbered.size() ||
      operand_batch.size() != indices_batch.size()) {
    refuse_model("Its dimension numbers do not fit the ranks of its tensors.");
  }
  if (vector_dim < indices.size()) rule.keep_whole(found.indices[vector_dim][0]);
  for (int i = 0; i < operand_batch.size(); ++i)
    found.indices[indices_batch[i]] = found.operand[operand_batch[i]];
  for (int i = 0; i < numbered.size(); ++i) {
    found.slices[numbered[i]] = found.indices[numbering[i]];
    if (!indices_batch.contains(numbering[i]))
      found.lookups.push_back(found.indices[numbering[i]][0]);
  }
  for (int i = 0; i < window.size(); ++i) {
    const Size size = slices[static_cast<int>(window[i])];
    found.slices[window[i]] = size == operand[static_cast<int>(windowed[i])]
                                  ? found.operand[windowed[i]]
                                  : FactorRule::Dim{rule.add_whole(size)};
  }
  return found;
}

Values hlo_gather(const HloNode& node) {
  Value x = node.input(0);
  Value indices = node.input(1);
  FactorRule rule;
  const HloIndexing dims = hlo_indexing(node, rule, x->shape, indices->shape, node.shape(),
                                        {"offset_dims", "collapsed_slice_dims",
                                         "operand_batching_dims", "start_indices_batching_dims"});
  rule.input(x, dims.operand);
  rule.input(indices, dims.indices);
  rule.output(dims.slices, node.dtype());
  return rule.apply(node, hlo_masked_sum(node.dtype()));
}

Values hlo_scatter(const HloNode& node) {
  const int count = length(node.results);
  Value x = node.input(0);
  Value indices = node.input(count);
  FactorRule rule;
  const HloIndexing dims =
      hlo_indexing(node, rule, x->shape, indices->shape, node.input(count + 1)->shape,
                   {"update_window_dims", "inserted_window_dims", "input_batching_dims",
                    "scatter_indices_batching_dims"});
  const std::optional<Reduction> reduction = count == 1 ? hlo_reduction_of(node.op) : std::nullopt;
  // Devices that share out the updates each start from nothing, so that the operand counts once.
  const bool joins_later = reduction && x->role != TensorRole::kConstant;
  for (int i = 0; i < count; ++i) {
    rule.input(joins_later ? node.builder.constant(x->shape, x->dtype) : node.input(i),
               dims.operand);
    rule.input(node.input(count + 1 + i), dims.slices);
    rule.output(dims.operand, node.results[i].dtype);
  }
  rule.input(indices, dims.indices);
  for (const FactorRule::Factor lookup : dims.lookups) {
    if (!reduction) rule.keep_whole(lookup);
  }
  Values outputs = rule.apply(node, reduction);
  if (joins_later) outputs[0] = node.apply(combining_op(*reduction), {x, outputs[0]});
  return outputs;
}

/// A part has the factors of the whole on the dims that it does not shorten.
FactorRule::Dims hlo_part_dims(FactorRule& rule, FactorRule::Dims dims, const Shape& whole,
                               const Shape& part) {
  for (int dim = 0; dim < part.size(); ++dim) {
    if (part[dim] != whole[dim]) dims[dim] = {rule.add_whole(part[dim])};
  }
  return dims;
}

/// The dims of a part of `x` that has `shape`, which starts where the inputs from `first` on say.
FactorRule::Dims add_hlo_part(const HloNode& node, FactorRule& rule, const FactorRule::Dims& of_x,
                              const Shape& shape, int first) {
  Value x = node.input(0, shape.size(), shape.size());
  for (int i = first; i < length(node.inputs); ++i) {
    Value start = node.input(i, node.lead, node.lead);
    if (start->role != TensorRole::kConstant)
      rule.input(start, {of_x.begin(), of_x.begin() + node.lead});
  }
  return hlo_part_dims(rule, of_x, x->shape, shape);
}

Values hlo_dynamic_slice(const HloNode& node) {
  FactorRule rule;
  const FactorRule::Dims dims = rule.add(node.input(0)->shape);
  rule.input(node.input(0), dims);
  rule.output(add_hlo_part(node, rule, dims, node.shape(), 1), node.dtype());
  return rule.apply(node, hlo_masked_sum(node.dtype()));
}

Values hlo_dynamic_update_slice(const HloNode& node) {
  FactorRule rule;
  const FactorRule::Dims dims = rule.add(node.input(0)->shape);
  rule.input(node.input(0), dims);
  rule.input(node.input(1), add_hlo_part(node, rule, dims, node.input(1)->shape, 2));
  rule.output(dims, node.dtype());
  return rule.apply(node);
}

constexpr HloConversion kHloIndexing[] = {
    {"gather dynamic_gather", hlo_gather},
    {"scatter", hlo_scatter},
    {"dynamic_slice", hlo_dynamic_slice},
    {"dynamic_update_slice", hlo_dynamic_update_slice},
};

}  // namespace

std::span<const HloConversion> hlo_index_conversions() { return kHloIndexing; }

Value look_up_hlo_part(const HloNode& node, Value x, const Shape& shape) {
  FactorRule rule;
  const FactorRule::Dims dims = rule.add(x->shape);
  rule.input(x, dims);
  rule.output(hlo_part_dims(rule, dims, x->shape, shape), x->dtype);
  return rule.apply(node, hlo_masked_sum(x->dtype))[0];
}

}  // namespace shardlens
