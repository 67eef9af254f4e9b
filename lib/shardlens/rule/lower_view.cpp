#include "shardlens/rule/lower_view.hpp"

#include <numeric>

namespace shardlens {
namespace {

/// Walks along the dims on one side of a group and hands factors to them, major first.
/// Every factor goes to both sides, so a dim's factors are a run of consecutive ones.
class GroupSide {
 public:
  GroupSide(Dims& dims, const Axes& members) : dims_(dims), members_(members) {}

  [[nodiscard]] bool done() const { return at_ == members_.size(); }
  [[nodiscard]] bool on_last() const { return at_ + 1 == members_.size(); }
  /// What is left of the current dim.
  [[nodiscard]] Size rest() const { return rest_; }

  /// `position` is the factor's place in the rule's compounds.
  void give(int position, Size size) {
    extend(dims_[members_[at_]], position);
    if (rest_ != size) {
      rest_ = rest_ == kDynamic ? kDynamic : rest_ / size;
    } else if (++at_ < members_.size()) {
      rest_ = dims_[members_[at_]].size;
    }
  }
  void give_to_all_left(int position) {
    for (; !done(); ++at_) extend(dims_[members_[at_]], position);
  }

 private:
  static void extend(Dim& dim, int position) {
    if (dim.count++ == 0) dim.first = position;
  }

  Dims& dims_;
  const Axes& members_;
  int at_ = 0;
  Size rest_ = dims_[members_[0]].size;
};

/// The size of the next factor that both sides start with, if there is one.
std::optional<Size> shared_factor(const GroupSide& in, const GroupSide& out) {
  if (in.rest() > 0 && out.rest() > 0) {
    const auto [less, more] = std::minmax({in.rest(), out.rest()});
    return more % less == 0 ? less : std::gcd(less, more);
  }
  if (in.rest() == 0 || out.rest() == 0) return std::nullopt;
  // A side's last dim holds all that is left, so the other side's dim divides it at run time.
  if (in.on_last() && in.rest() == kDynamic) return out.rest();
  if (out.on_last() && out.rest() == kDynamic) return in.rest();
  return std::nullopt;
}

void lower_group(RuleBuilder& builder, Dims& input, const Axes& ins, Dims& output,
                 const Axes& outs) {
  Rule& rule = builder.rule();
  GroupSide in(input, ins);
  GroupSide out(output, outs);
  const int start = rule.compounds.size();
  while (!in.done() && !out.done()) {
    const std::optional<Size> size = shared_factor(in, out);
    const bool first = rule.compounds.size() == start;
    if (!size || (*size == 1 && !first && in.rest() != 1 && out.rest() != 1)) break;
    const Dim dim = builder.parallel(*size);
    builder.factor(dim).even = true;
    builder.factor(dim).minor = !first;
    in.give(rule.compounds.size(), *size);
    out.give(rule.compounds.size(), *size);
    rule.compounds.push_back(dim.first);
    if (*size == kDynamic) break;
  }
  if (!in.done() || !out.done()) {
    in.give_to_all_left(rule.compounds.size());
    out.give_to_all_left(rule.compounds.size());
    rule.compounds.push_back(
        builder.whole(kDynamic, "its elements are regrouped across several dims").first);
  }
  // A dim with one factor names it directly.
  for (const int dim : ins) {
    if (input[dim].count == 1) input[dim].first = rule.compounds[input[dim].first];
  }
  for (const int dim : outs) {
    if (output[dim].count == 1) output[dim].first = rule.compounds[output[dim].first];
  }
}

/// Lowers the view that is already in the rule.
[[gnu::flatten]] void lower_view_in_place(RuleBuilder& rule, const Shape& from, const Shape& to) {
  const View& view = *rule.rule().view;
  const auto without_factors = [](Size size) { return Dim{size}; };
  Operand& source_tensor = rule.rule().inputs[0];
  source_tensor.present = true;
  Dims& input = source_tensor.dims;
  input.append_each(from, without_factors);
  Dims output;
  output.append_each(to, without_factors);

  Axes pieces;
  for (int dim = 0; dim < view.size(); ++dim) {
    if (const auto* source = std::get_if<InputDim>(&view[dim])) {
      output[dim] = rule.parallel(to[dim]);
      input[source->dim] = output[dim].resized(from[source->dim]);
    } else if (const auto* flatten = std::get_if<Flatten>(&view[dim])) {
      lower_group(rule, input, flatten->dims, output, {dim});
    } else if (const auto* split = std::get_if<Split>(&view[dim])) {
      if (split->piece == 0) pieces.clear();
      pieces.push_back(dim);
      if (pieces.size() == split->pieces.size()) {
        lower_group(rule, input, split->dims, output, pieces);
      }
    }
  }
  rule.output(output);
  rule.keeps_values();
}

}  // namespace

void lower_view(RuleBuilder& rule, const Shape& from, View view) {
  lower_view_in_place(rule, from, view_shape(rule.rule().view.emplace(std::move(view)), from));
}

void lower_reshape(RuleBuilder& rule, const Shape& from, const Shape& to,
                   std::optional<int> inferred) {
  fill_reshape_view(from, to, inferred, rule.rule().view.emplace());
  lower_view_in_place(rule, from, to);
}

}  // namespace shardlens
