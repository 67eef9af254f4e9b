#include "shardlens/rule/notation.hpp"

#include <bitset>

namespace shardlens {
namespace {

void append_dim(std::string& out, const Rule& rule, const std::vector<std::string>& names,
                const Dim& dim) {
  const std::span<const FactorId> parts = rule.parts_of(dim);
  if (dim.count == 0) out += '1';
  if (parts.size() > 1) out += '(';
  bool first = true;
  for (const FactorId id : parts) {
    if (!std::exchange(first, false)) out += ' ';
    for (const char letter : names[id]) out += letter;
  }
  if (parts.size() > 1) out += ')';
}

template <typename Operands>
void append_operands(std::string& out, const Rule& rule, const std::vector<std::string>& names,
                     const Operands& operands) {
  bool first = true;
  for (const Operand& operand : operands) {
    if (!operand.present) continue;
    if (!std::exchange(first, false)) out += ", ";
    if (operand.dims.empty()) out += "()";
    for (int dim = 0; dim < operand.rank(); ++dim) {
      if (dim > 0) out += ' ';
      append_dim(out, rule, names, operand.dims[dim]);
    }
  }
}

}  // namespace

std::vector<std::string> factor_names(const Rule& rule) {
  std::bitset<256> taken;
  for (const Factor& factor : rule.factors) taken.set(static_cast<unsigned char>(factor.letter));
  for (const std::string& name : rule.factor_names) {
    if (name.size() == 1) taken.set(static_cast<unsigned char>(name[0]));
  }
  std::vector<std::string> names = rule.factor_names;
  names.reserve(rule.factors.size());
  char next = 'a';
  for (FactorId id = length(names); id < rule.factors.size(); ++id) {
    if (rule.factors[id].letter != 0) {
      names.emplace_back(1, rule.factors[id].letter);
      continue;
    }
    while (next <= 'z' && taken.test(next)) ++next;
    names.push_back(next <= 'z' ? std::string(1, next++) : cat('f', id));
  }
  return names;
}

std::string notation_of(const Rule& rule) {
  std::string out;
  append_notation(out, rule, factor_names(rule));
  return out;
}

[[gnu::flatten]] void append_notation(std::string& out, const Rule& rule,
                                      const std::vector<std::string>& names) {
  append_operands(out, rule, names, rule.inputs);
  out += " -> ";
  append_operands(out, rule, names, rule.outputs);
}

}  // namespace shardlens
