#pragma once

#include <concepts>
#include <functional>
#include <string_view>
#include <type_traits>
#include <utility>

#include "shardlens/json/writer.hpp"

namespace shardlens {

/// Writes a list of records as an object of columns, which deflates far better than rows do.
/// `rowsOf` in assets/data.js turns it back.
///
///   JsonColumns(json, "ops", ops).add("name", [](const ModelOp& op) { return op.name; }).end();
template <typename Rows>
class JsonColumns {
 public:
  JsonColumns(JsonWriter& json, std::string_view name, const Rows& rows)
      : json_(json), rows_(rows) {
    json_.key(name).begin_object();
  }

  /// `cell(row)` returns a value or writes one itself. Integers go out as the steps from each to
  /// the next, which repeat from layer to layer where the integers do not.
  template <typename Cell>
  JsonColumns& add(std::string_view name, const Cell& cell) {
    using Value = std::remove_cvref_t<std::invoke_result_t<Cell, typename Rows::const_reference>>;
    constexpr bool kInSteps = std::integral<Value> && !std::same_as<Value, bool>;
    json_.key(name);
    if (kInSteps) json_.begin_object().key("steps");
    json_.begin_array();
    [[maybe_unused]] Size last = 0;
    for (const auto& row : rows_) {
      if constexpr (std::is_void_v<Value>) {
        std::invoke(cell, row);
      } else if constexpr (kInSteps) {
        const Size next = std::invoke(cell, row);
        json_.value(next - std::exchange(last, next));
      } else {
        json_.value(std::invoke(cell, row));
      }
    }
    json_.end_array();
    if (kInSteps) json_.end_object();
    return *this;
  }

  void end() { json_.end_object(); }

 private:
  JsonWriter& json_;
  const Rows& rows_;
};

}  // namespace shardlens
