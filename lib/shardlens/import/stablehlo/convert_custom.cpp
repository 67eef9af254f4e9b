#include "shardlens/import/stablehlo/node.hpp"

namespace shardlens {
namespace {

/// Reads `<([i, jk], [j])->([i, k]) {i=8, j=4, k=2} reduction={j} need_replication={k}, custom>`.
class ShardyRule {
 public:
  ShardyRule(const HloNode& node, Lexer text) : node_(node), text_(text) {}

  Values apply() {
    text_.expect("#sdy.op_sharding_rule<");
    const std::vector<Term> inputs = read_terms();
    text_.expect("->");
    const std::vector<Term> outputs = read_terms();
    if (inputs.size() != node_.inputs.size() || outputs.size() != node_.results.size()) {
      refuse_model("Its sharding rule needs a term for each operand and each result.");
    }
    if (text_.take('{')) text_.items_until('}', [&] { read_size(); });
    std::set<FactorRule::Factor> summed;
    for (std::string_view key = text_.keyword(); !key.empty(); key = text_.keyword()) {
      text_.expect('{');
      text_.items_until('}', [&] {
        const FactorRule::Factor factor = factor_named(text_.word());
        if (key == "reduction") summed.insert(factor);
        if (key == "need_replication" || key == "permutation") rule_.keep_whole(factor);
      });
    }
    lead_ = rule_.add(node_.shape().slice(0, node_.lead));
    for (int i = 0; i < length(inputs); ++i) rule_.input(node_.input(i), dims_of(inputs[i]));
    for (int i = 0; i < length(outputs); ++i) {
      const FactorRule::Dims dims = dims_of(outputs[i]);
      std::set<FactorRule::Factor> present = summed;
      for (const FactorRule::Dim& dim : dims) present.insert(dim.begin(), dim.end());
      for (const auto& [name, factor] : factors_) {
        if (!present.contains(factor)) rule_.keep_whole(factor);
      }
      rule_.output(dims, node_.results[i].dtype);
    }
    return rule_.apply(node_, Reduction::kSum);
  }

 private:
  /// For each dim, its factors' names run together.
  using Term = std::vector<std::string_view>;

  std::vector<Term> read_terms() {
    std::vector<Term> terms;
    text_.expect('(');
    text_.items_until(')', [&] {
      Term& term = terms.emplace_back();
      text_.expect('[');
      text_.items_until(']', [&] { term.push_back(text_.word()); });
    });
    return terms;
  }

  void read_size() {
    const std::string_view name = text_.keyword();
    factors_.emplace(name, rule_.add(text_.integer()));
  }

  [[nodiscard]] FactorRule::Factor factor_named(std::string_view name) const {
    const auto found = factors_.find(name);
    if (found == factors_.end())
      refuse_model("Its sharding rule gives no size to ", in_quotes(name), '.');
    return found->second;
  }

  [[nodiscard]] FactorRule::Dims dims_of(const Term& term) const {
    FactorRule::Dims dims = lead_;
    for (std::string_view names : term) {
      FactorRule::Dim& dim = dims.emplace_back();
      while (!names.empty()) {
        // After `z` come `z_1`, `z_2` and so on.
        const std::string_view name = names.substr(0, names.find_first_not_of("_0123456789", 1));
        dim.push_back(factor_named(name));
        names.remove_prefix(name.size());
      }
    }
    return dims;
  }

  const HloNode& node_;
  Lexer text_;
  FactorRule rule_;
  FactorRule::Dims lead_;
  std::map<std::string_view, FactorRule::Factor> factors_;
};

Values hlo_custom_call(const HloNode& node) {
  const HloAttributes& attributes = node.op.attributes;
  if (const auto rule = attributes.find("sdy.sharding_rule"))
    return ShardyRule(node, *rule).apply();
  const std::string target = attributes.text("symbol call_target_name");
  if (target == "Sharding" || target == "LayoutConstraint" ||
      target == "annotate_device_placement" || target == "MoveToHost" || target == "MoveToDevice") {
    return {node.input(0)};
  }
  if (target == "mhlo.topk") return map_hlo_elements(node, dims_whole_in_xla(node));
  if (target == "TopK") return hlo_top_k_along(node, -1);
  if (target == "ApproxTopK")
    return hlo_top_k_along(node, node.dim("reduction_dim", node.input(0)->rank()));
  if (target == "mhlo.erf" || target == "mhlo.tan") return map_hlo_elements(node);
  if (target == "AllocateBuffer") return {node.builder.constant(node.shape(), node.dtype())};
  lack_rule("It has no sharding rule.");
}

constexpr HloConversion kHloCustom[] = {{"custom_call", hlo_custom_call}};

}  // namespace

std::span<const HloConversion> hlo_custom_conversions() { return kHloCustom; }

}  // namespace shardlens
