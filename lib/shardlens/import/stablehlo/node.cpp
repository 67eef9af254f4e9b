#include "shardlens/import/stablehlo/node.hpp"

namespace shardlens {

Integers HloNode::shifted(const Integers& given, int rank) const {
  Integers found;
  for (const Size dim : given) {
    if (dim < 0 || dim >= rank - lead || found.contains(dim + lead)) {
      refuse_model(given, " are not distinct dims of a tensor of rank ", rank - lead, '.');
    }
    found.push_back(dim + lead);
  }
  return found;
}

Integers HloNode::dims(std::string_view names, int rank) const {
  return shifted(op.attributes.integers(names), rank);
}

Integers HloNode::batch_dims(std::string_view names, int rank) const {
  Integers found = compose::count_from(0, lead);
  found.append(dims(names, rank));
  return found;
}

int HloNode::dim(std::string_view names, int rank) const {
  const Size given = op.attributes.integer(names, -1);
  return static_cast<int>(shifted({given < 0 ? given + rank - lead : given}, rank)[0]);
}

Integers HloNode::by_dim(std::string_view names, int rank, Size usual, int each) const {
  const Integers given = op.attributes.integers(names);
  if (given.empty()) return Integers(each * rank, usual);
  if (given.size() != each * (rank - lead)) {
    refuse_model("Its ", names.substr(0, names.find(' ')), " must be ",
                 counted(Size{each} * (rank - lead), "number"), '.');
  }
  Integers all(each * lead, usual);
  all.append(given);
  return all;
}

Values convert_hlo_op(const HloNode& node) {
  static const auto kTable = [] {
    std::unordered_map<std::string_view, HloConverter> table;
    for (const auto family :
         {hlo_elementwise_conversions, hlo_shape_conversions, hlo_index_conversions,
          hlo_reduction_conversions, hlo_product_conversions, hlo_custom_conversions}) {
      for (const HloConversion& conversion : family()) {
        for (const std::string_view kind : split_outside_brackets(conversion.kinds, ' ')) {
          table.emplace(kind.substr(0, kind.find('=')), conversion.convert);
        }
      }
    }
    return table;
  }();
  const auto found = kTable.find(node.op.kind());
  if (found == kTable.end()) lack_rule("There is no rule for this type.");
  return found->second(node);
}

Values map_hlo_elements(const HloNode& node, const Integers& whole) {
  FactorRule rule;
  const FactorRule::Dims shared = rule.add(node.shape());
  const auto dims_for = [&](const Shape& shape) {
    FactorRule::Dims dims;
    for (int dim = 0; dim < shape.size(); ++dim) {
      const bool is_shared =
          dim < length(shared) && shape[dim] == node.shape()[dim] && !whole.contains(dim);
      dims.push_back(is_shared ? shared[dim] : FactorRule::Dim{rule.add_whole(shape[dim])});
    }
    return dims;
  };
  for (int i = 0; i < length(node.inputs); ++i)
    rule.input(node.input(i), dims_for(node.input(i)->shape));
  for (const HloType& result : node.results) {
    const FactorRule::Dims dims = dims_for(result.shape);
    for (int dim = 0; dim < length(shared); ++dim) {
      if (dim >= length(dims) || dims[dim] != shared[dim]) rule.keep_whole(shared[dim][0]);
    }
    rule.output(dims, result.dtype);
  }
  return rule.apply(node);
}

std::optional<Reduction> hlo_reduction_of(const HloOp& op) {
  std::string_view name;
  if (op.regions.empty()) {
    if (op.words.size() > 1 && op.words[0] == "applies") name = op.words[1];
  } else if (const HloRegion& region = op.regions.back(); region.ops.back().operands.size() == 1) {
    const HloOp* combining = region.definition_of(region.ops.back().operands[0]);
    if (combining == &region.first_operator() && combining->operands.size() == 2 &&
        region.unconstrained(combining->operands[0]) !=
            region.unconstrained(combining->operands[1])) {
      name = combining->name;
    }
  }
  name.remove_prefix(name.find('.') + 1);
  const bool is_logical = !op.types.empty() && op.types[0].dtype == DType::kBool;
  if (is_logical && (name == "or" || name == "maximum" || name == "add")) return Reduction::kAny;
  if (is_logical && (name == "and" || name == "minimum" || name == "multiply"))
    return Reduction::kAll;
  if (name == "add") return Reduction::kSum;
  if (name == "maximum") return Reduction::kMax;
  if (name == "minimum") return Reduction::kMin;
  return name == "multiply" ? std::optional(Reduction::kProd) : std::nullopt;
}

std::string_view combining_op(Reduction reduction) {
  switch (reduction) {
    case Reduction::kMax: return "maximum";
    case Reduction::kMin: return "minimum";
    case Reduction::kProd: return "multiply";
    case Reduction::kAny: return "logical_or";
    case Reduction::kAll: return "logical_and";
    default: return "add";
  }
}

Value reduce_hlo_dims(const ForeignNode& node, Value x, Reduction reduction, const Integers& dims,
                      bool keep_dims) {
  if (dims.empty()) return x;
  Attributes attributes{{"axis", dims}, {"keepdim", keep_dims}};
  if (reduction == Reduction::kSum || reduction == Reduction::kProd) {
    attributes.push_back({"dtype", std::string(name_of(x->dtype))});
  }
  return node.apply(name_of(reduction), {x}, attributes);
}

Value permute_hlo_dims(const ForeignNode& node, Value x, const Integers& order) {
  return order == compose::count_from(0, x->rank()) ? x : compose::transpose(node, x, order);
}

Value expand_hlo_dims(const ForeignNode& node, Value x, const Shape& shape) {
  if (x->shape == shape) return x;
  if (shape.contains(0)) return node.builder.constant(shape, x->dtype);
  return node.apply("expand", {x}, {{"shape", shape}});
}

Integers inverse_order(const Integers& order) {
  Integers inverse = compose::count_from(0, order.size());
  std::sort(inverse.begin(), inverse.end(), [&](Size a, Size b) {
    return order[static_cast<int>(a)] < order[static_cast<int>(b)];
  });
  return inverse;
}

Integers other_dims(int rank, const Integers& listed) {
  Integers others;
  for (int dim = 0; dim < rank; ++dim) {
    if (!listed.contains(dim)) others.push_back(dim);
  }
  return others;
}

}  // namespace shardlens
