#pragma once

#include <string>
#include <unordered_map>

#include "shardlens/model/model.hpp"

// Things that are alike are found by writing what matters of each into a key.

namespace shardlens {

template <typename T>
  requires std::is_arithmetic_v<T> || std::is_enum_v<T>
void append_key(std::string& key, const T& value) {
  if constexpr (sizeof value == 1) {
    key += static_cast<char>(value);
  } else {
    key.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
}

inline void append_key(std::string& key, const std::string& text) {
  append_key(key, text.size());
  key += text;
}

inline void append_key(std::string& key, MeshDimSet dims) {
  key += static_cast<char>(dims.size());
  for (const MeshDim dim : dims) key += static_cast<char>(dim.index());
}

template <typename T, int N>
void append_key(std::string& key, const SmallVector<T, N>& values) {
  append_key(key, values.size());
  if constexpr (std::is_arithmetic_v<T>) {
    key.append(reinterpret_cast<const char*>(values.data()),
               sizeof(T) * static_cast<std::size_t>(values.size()));
  } else {
    for (const T& value : values) append_key(key, value);
  }
}

template <typename... Values>
void append_keys(std::string& key, const Values&... values) {
  (append_key(key, values), ...);
}

void append_attributes_key(std::string& key, const Attributes& attributes);

/// The operator's type and attributes, and the shapes and dtypes of its tensors.
void append_op_key(std::string& key, const Model& model, const ModelOp& op);

/// Numbers the distinct keys from 0, in the order in which they first come.
class KeyNumbers {
 public:
  int operator()(const std::string& key) { return numbers_.try_emplace(key, size()).first->second; }
  [[nodiscard]] int size() const { return length(numbers_); }

 private:
  std::unordered_map<std::string, int> numbers_;
};

}  // namespace shardlens
