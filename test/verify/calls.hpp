#pragma once

#include <string>
#include <vector>

#include "shardlens/ops/registry.hpp"
#include "shardlens/verify/verify.hpp"

namespace shardlens::testing {

/// `call_on("sum", {{4, 6}}, {"axis=1"})`
inline Call call_on(std::string_view op, const std::vector<Shape>& shapes,
                    const std::vector<std::string>& settings = {}) {
  Tensors inputs;
  for (const Shape& shape : shapes) inputs.emplace_back(Tensor(shape));
  Attributes attributes;
  for (const std::string& setting : settings) {
    const std::size_t equals = setting.find('=');
    attributes.push_back(
        {setting.substr(0, equals), parse_attribute_value(setting.substr(equals + 1))});
  }
  return {operator_named(op).signature, std::move(inputs), std::move(attributes)};
}

/// `0 - 12 sum3` splits dim 0 over mesh dim 0 and dim 2 over 1 and 2, and owes a sum on 3.
inline DistAttr terse_layout(std::string_view text) {
  DistAttr dist;
  for (const std::string_view word : split_outside_brackets(text, ' ')) {
    if (word.empty()) continue;
    if (word.front() >= 'a') {
      dist.partial.set(MeshDim(word.back() - '0'),
                       parse_reduction(word.substr(0, word.size() - 1)));
      continue;
    }
    MeshDims& dims = dist.dims_mapping.emplace_back();
    for (const char digit : word == "-" ? "" : word) dims.push_back(MeshDim(digit - '0'));
  }
  return dist;
}

inline Layouts terse_layouts(const std::vector<std::string_view>& inputs,
                             const std::vector<std::string_view>& outputs) {
  Layouts layouts;
  for (const std::string_view text : inputs) layouts.inputs.push_back(terse_layout(text));
  for (const std::string_view text : outputs) layouts.outputs.push_back(terse_layout(text));
  return layouts;
}

inline Array array_of(const Shape& shape, std::vector<double> values) {
  Array array(shape);
  array.values = std::move(values);
  return array;
}

}  // namespace shardlens::testing
