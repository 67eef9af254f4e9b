#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>

namespace shardlens {

/// Names that differ only in one number, such as a layer's.
struct NameRange {
  std::string before;
  std::string after;
  /// With none, `before` is the one name.
  std::set<int> numbers;

  /// The first and the last of `count` names, if they are numbered in turn or are the same.
  static std::optional<NameRange> of(std::string_view first, std::string_view last, int count);

  /// Whether the two are numbered alike and have no number in common.
  [[nodiscard]] bool joins(const NameRange& other) const;
  /// `layers.[0-31].mlp`, `layers.[0-7,9].mlp` or, with many gaps, `layers.[3,7,...,31].mlp`.
  [[nodiscard]] std::string text() const;

  bool operator==(const NameRange&) const = default;
};

/// Within `most` columns. Names differ at their ends and in their range, so those are kept:
/// `[0-31]...q_proj.weight`. One that is not ASCII stays whole.
std::string shortened_name(std::string_view name, int most);

}  // namespace shardlens
