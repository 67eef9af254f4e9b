#pragma once

#include "shardlens/import/stablehlo/syntax.hpp"

namespace shardlens {

/// What a `loc(...)` says. Either may be empty.
struct HloOrigin {
  /// An argument's path, or an operator's stack of scopes: `jit(f)/attention/dot_general`.
  std::string name;
  /// `model.py:12`, of the innermost frame that is not in an installed package.
  std::string source;
};

/// What a location says of an operator.
struct HloPlace {
  /// `attention.scores`, within the caller's unless the scopes begin with a `jit`.
  std::string module;
  bool is_relative = true;
  std::string source;
};

class HloLocations {
 public:
  explicit HloLocations(const HloModule& module) : module_(module) {}

  HloOrigin origin_of(const std::optional<Lexer>& location);
  /// The reference stays good.
  const HloPlace& place_of(const HloOp& op);

 private:
  HloOrigin read(Lexer& text, int depth);
  HloOrigin read_alias(Lexer& text, int depth);

  const HloModule& module_;
  std::unordered_map<std::string_view, HloOrigin> by_alias_;
  /// By the text in a location's brackets, which repeated layers share.
  std::unordered_map<std::string_view, HloPlace> places_;
};

/// `attention.scores` for `jit(f)/jvp(attention)/scores/dot_general`.
std::string module_of_scopes(std::string_view name);

/// `model.py:12`, or nothing for a file of an installed package.
std::string user_source_line(std::string_view file, Size line);

}  // namespace shardlens
