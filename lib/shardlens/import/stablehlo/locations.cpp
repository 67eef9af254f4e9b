#include "shardlens/import/stablehlo/locations.hpp"

#include "shardlens/import/builder.hpp"

namespace shardlens {

HloOrigin HloLocations::origin_of(const std::optional<Lexer>& location) {
  if (!location) return {};
  Lexer text = *location;
  text.expect("loc(");
  return read(text, 0);
}

const HloPlace& HloLocations::place_of(const HloOp& op) {
  const auto [entry, is_new] = places_.try_emplace(op.location);
  if (is_new && !op.location.empty()) {
    Lexer text = op.place.before(op.location.substr(1));
    HloOrigin origin = read(text, 0);
    entry->second = {module_of_scopes(origin.name), !origin.name.starts_with("jit("),
                     std::move(origin.source)};
  }
  return entry->second;
}

HloOrigin HloLocations::read_alias(Lexer& text, int depth) {
  const std::string_view name = text.name_after('#');
  if (const auto known = by_alias_.find(name); known != by_alias_.end()) return known->second;
  const auto found = module_.aliases.find(name);
  // A traceback may be longer than the limit on nesting; its outer frames say nothing new.
  if (found == module_.aliases.end() || depth >= limits::kImportNesting - 4) return {};
  // It is entered first, so that one which refers to itself finds nothing more.
  HloOrigin& origin = by_alias_[name];
  if (Lexer definition = found->second; definition.take("loc(")) {
    origin = read(definition, depth + 1);
  }
  return origin;
}

HloOrigin HloLocations::read(Lexer& text, int depth) {
  check_hlo_depth(text, depth);
  if (text.at("#")) return read_alias(text, depth);
  HloOrigin origin;
  const auto add = [&] {
    const HloOrigin part = read(text, depth + 1);
    if (origin.name.empty()) origin.name = part.name;
    if (origin.source.empty()) origin.source = part.source;
  };
  if (text.take("callsite(")) {
    add();
    text.expect("at");
    add();
    text.expect(')');
  } else if (text.take_word("fused")) {
    if (text.at("<")) text.bracketed();
    text.expect('[');
    text.items_until(']', add);
  } else if (!text.take_word("unknown")) {
    std::string words = text.string();
    if (text.take(':')) {
      origin.source = user_source_line(words, text.integer());
      while (text.take(':') || text.take_word("to")) {
        if (text.at_number()) text.integer();
      }
      return origin;
    }
    origin.name = std::move(words);
    if (text.take('(')) {
      add();
      text.expect(')');
    }
  }
  return origin;
}

std::string module_of_scopes(std::string_view name) {
  std::vector<std::string_view> scopes = split_outside_brackets(name, '/');
  if (!scopes.empty()) scopes.pop_back();
  std::vector<std::string_view> path;
  for (std::string_view scope : scopes) {
    if (scope.find("jit(") != std::string_view::npos) continue;
    // A transformation wraps the scope that it was applied in.
    scope.remove_prefix(scope.rfind('(') + 1);
    scope = scope.substr(0, scope.find(')'));
    const bool is_jax = scope == "while" || scope == "body" || scope == "cond" ||
                        scope == "closed_call" || scope == "checkpoint" || scope == "shard_map" ||
                        scope.find("->") != std::string_view::npos;
    if (!scope.empty() && !is_jax) path.push_back(scope);
  }
  return join(path, ".");
}

std::string user_source_line(std::string_view file, Size line) {
  if (file.find("-packages/") != std::string_view::npos) return {};
  return cat(file.substr(file.find_last_of("/\\") + 1), ':', line);
}

}  // namespace shardlens
