#include "shardlens/core/limits.hpp"
#include "shardlens/import/stablehlo/syntax.hpp"

// Each operator has a short form of its own, but all are made of the same few parts. They are read
// here without knowing the operator, so one that is new to us still parses.

namespace shardlens {
namespace {

class HloParser {
 public:
  explicit HloParser(const SourceText& source) : text_(source) {}

  HloModule run() && {
    read_definitions(0);
    text_.expect_end();
    return std::move(module_);
  }

 private:
  void read_definitions(int depth) {
    check_hlo_depth(text_, depth);
    while (!text_.at_end() && !text_.at("}")) {
      if (text_.at("{-#")) {
        if (!text_.skip_past("#-}")) text_.refuse_expected("resources that end with #-}");
      } else if (text_.at("#")) {
        const std::string_view name = text_.name_after('#');
        text_.expect('=');
        module_.aliases.emplace(name, text_);
        if (!read_location()) skip_value();
      } else if (text_.take_word("module") || text_.take("\"builtin.module\"")) {
        read_module(depth);
      } else if (text_.take_word("func.func")) {
        read_function(depth);
      } else if (text_.take_word("sdy.mesh")) {
        const std::string_view name = text_.name_after('@');
        text_.expect('=');
        module_.meshes.emplace_back(name, text_);
        text_.bracketed();
        if (text_.at("{")) text_.bracketed();
        read_location();
      } else if (text_.at_string()) {
        add_generic_definition(read_op(depth));
      } else {
        text_.refuse_expected("a module, a func.func or an sdy.mesh");
      }
    }
  }

  void read_module(int depth) {
    const bool is_generic = text_.take("()");
    if (text_.at("<")) text_.bracketed();
    if (text_.at("@")) text_.name_after('@');
    if (text_.take_word("attributes")) read_dictionary(module_.attributes);
    text_.expect(is_generic ? "({" : "{");
    read_definitions(depth + 1);
    text_.expect('}');
    if (is_generic) {
      text_.expect(')');
      if (text_.at("{")) read_dictionary(module_.attributes);
      text_.expect(':');
      read_result_types();
    }
    read_location();
  }

  void read_function(int depth) {
    text_.word();  // Its visibility.
    const std::string name(text_.name_after('@'));
    HloFunction function;
    text_.expect('(');
    // One with no body is only declared, and its arguments have no names.
    text_.items_until(')',
                      [&] { function.body.arguments.push_back(read_argument(text_.at("%"))); });
    if (text_.take("->")) {
      if (text_.take('(')) {
        text_.items_until(')', [&] { function.results.push_back(read_argument(false)); });
      } else {
        function.results.push_back({.type = read_hlo_type(text_)});
      }
    }
    if (text_.take_word("attributes")) text_.bracketed();
    if (text_.at("{")) {
      read_region(function.body, depth);
      module_.functions.emplace(name, std::move(function));
    }
    read_location();
  }

  void add_generic_definition(HloOp op) {
    const std::string name = op.attributes.text("sym_name");
    if (auto mesh = op.attributes.find("mesh"); mesh && mesh->take("#sdy.mesh")) {
      module_.meshes.emplace_back(name, *mesh);
    }
    if (op.name != "func.func" || op.regions.empty()) return;
    HloFunction function{std::move(op.regions[0])};
    const auto read_each = [&](std::string_view key, std::vector<HloArgument>& arguments) {
      std::optional<Lexer> list = op.attributes.find(key);
      if (!list) return;
      list->expect('[');
      std::size_t next = 0;
      list->items_until(']', [&] {
        list->expect('{');
        if (next == arguments.size()) arguments.emplace_back();
        read_hlo_attributes(*list, '}', arguments[next++].attributes);
      });
    };
    read_each("arg_attrs", function.body.arguments);
    read_each("res_attrs", function.results);
    module_.functions.emplace(name, std::move(function));
  }

  HloArgument read_argument(bool is_named) {
    HloArgument argument;
    if (is_named) {
      argument.name = text_.name_after('%');
      text_.expect(':');
    }
    argument.type = read_type();
    if (text_.at("{")) read_dictionary(argument.attributes);
    argument.location = read_location();
    return argument;
  }

  void read_arguments(std::vector<HloArgument>& arguments) {
    text_.expect('(');
    text_.items_until(')', [&] { arguments.push_back(read_argument(true)); });
  }

  void read_dictionary(HloAttributes& attributes) {
    text_.expect('{');
    read_hlo_attributes(text_, '}', attributes);
  }

  std::optional<Lexer> read_location() {
    if (!text_.at("loc(")) return std::nullopt;
    const Lexer location = text_;
    text_.take("loc");
    text_.bracketed();
    return location;
  }

  void read_region(HloRegion& region, int depth) {
    check_hlo_depth(text_, depth);
    text_.expect('{');
    if (text_.at("^")) {
      text_.name_after('^');
      if (text_.at("(")) read_arguments(region.arguments);
      text_.expect(':');
    }
    while (!text_.at("}")) region.ops.push_back(read_op(depth + 1));
    if (region.ops.empty() || !region.ops.back().name.ends_with("return")) {
      text_.refuse_expected("a return");
    }
    text_.expect('}');
  }

  HloUse read_use() {
    HloUse use{text_.name_after('%')};
    if (text_.take('#')) use.index = read_count();
    return use;
  }

  int read_count() {
    const Lexer start = text_;
    const Size count = text_.integer();
    if (count < 0 || count > Size{limits::kOperands} * 16)
      start.refuse_expected("a count of results");
    return static_cast<int>(count);
  }

  HloOp read_op(int depth) {
    text_.peek();
    HloOp op{text_};
    if (++op_count_ > limits::kHloOperators) {
      text_.refuse(ErrorCode::kLimitExceeded, "The program has more than ", limits::kHloOperators,
                   " operators, which is the limit.");
    }
    if (text_.at("%")) {
      text_.items_until('=', [&] {
        const std::string_view name = text_.name_after('%');
        const int count = text_.take(':') ? read_count() : 1;
        for (int i = 0; i < count; ++i) op.results.push_back({name, i});
        op_count_ += count / 2;
      });
    }
    const bool is_generic = text_.take('"');
    op.name = text_.word();
    if (op.name.empty()) text_.refuse_expected("an operator");
    if (is_generic) text_.expect('"');
    std::vector<HloArgument> arguments;
    while (!text_.at(":") && !text_.at("}") && !text_.at("loc(")) read_part(op, arguments, depth);
    if (text_.take(':')) op.types = read_result_types();
    if (length(op.types) < op.results.size())
      op.place.refuse_expected("an operator with a type for each result");
    op.types.erase(op.types.begin(), op.types.end() - length(op.results));
    if (!is_generic) read_trailing_regions(op, arguments, depth);
    if (text_.at("loc(") && text_.take("loc")) op.location = text_.bracketed();
    return op;
  }

  /// One part of what stands between an operator's name and its types.
  void read_part(HloOp& op, std::vector<HloArgument>& arguments, int depth) {
    if (text_.at("%")) {
      read_operand_or_argument(op, arguments);
    } else if (text_.at("({")) {
      text_.expect('(');
      text_.items_until(')', [&] { read_region(op.regions.emplace_back(), depth); });
    } else if (text_.take('(') || text_.take(')') || text_.take(',') || text_.take("init:")) {
      return;
    } else if (text_.take("<{")) {
      read_hlo_attributes(text_, '}', op.attributes);
      text_.expect('>');
    } else if (text_.at("{")) {
      read_braces(op, arguments, depth);
    } else if (const std::string_view key = text_.keyword(); !key.empty()) {
      op.attributes.emplace_back(key, text_);
      if (key == "window") {
        read_dictionary(op.attributes);
      } else {
        skip_value();
      }
    } else if (const std::string_view unnamed = name_of_unnamed_part(); !unnamed.empty()) {
      op.attributes.emplace_back(unnamed, text_);
      if (text_.at("@")) {
        text_.name_after('@');
      } else {
        skip_value();
      }
    } else {
      op.words.push_back(text_.word());
      if (op.words.back().empty()) text_.refuse_expected("an operand, an attribute or \":\"");
    }
  }

  std::string_view name_of_unnamed_part() {
    if (text_.at("@") || text_.at_string()) return "symbol";
    if (text_.at("dense")) return "value";
    if (text_.at("<")) return "sharding";
    return text_.at("[") ? "ranges" : "";
  }

  /// `%x`, a loop's `%argument = %x`, or a body's `%argument: type`.
  void read_operand_or_argument(HloOp& op, std::vector<HloArgument>& arguments) {
    const Lexer start = text_;
    const HloUse use = read_use();
    if (text_.at("=") && op.kind() == "while") {
      text_.expect('=');
      arguments.push_back({use.name});
      op.operands.push_back(read_use());
    } else if (op.name.ends_with("_computation") && text_.at(":")) {
      text_ = start;
      arguments.push_back(read_argument(true));
    } else {
      op.operands.push_back(use);
    }
  }

  void read_braces(HloOp& op, std::vector<HloArgument>& arguments, int depth) {
    if (op.name.ends_with("_computation") && op.regions.empty()) {
      read_region(op.regions.emplace_back(HloRegion{std::move(arguments)}), depth);
      arguments.clear();
    } else if (op.name.starts_with("sdy.") && text_.at("{\"")) {
      text_.bracketed();  // A collective's axes, which its out_sharding says again.
    } else {
      read_dictionary(op.attributes);
    }
  }

  void read_trailing_regions(HloOp& op, const std::vector<HloArgument>& arguments, int depth) {
    if (op.kind() == "while") {
      if (text_.take_word("attributes")) read_dictionary(op.attributes);
      for (const std::string_view word : {"cond", "do"}) {
        text_.expect(word);
        read_region(op.regions.emplace_back(HloRegion{arguments}), depth);
      }
    } else if (text_.take_word("reducer")) {
      HloRegion& region = op.regions.emplace_back();
      while (text_.at("(")) read_arguments(region.arguments);
      read_region(region, depth);
    }
  }

  /// A program names the same few types over and over.
  HloType read_type() {
    constexpr std::size_t kLongestKnownType = 64;
    const std::string_view ahead = text_.rest().substr(0, kLongestKnownType);
    const std::string_view spelling = ahead.substr(0, ahead.find('>') + 1);
    if (const auto known = types_.find(spelling); known != types_.end()) {
      text_.take(spelling);
      return known->second;
    }
    Lexer after_spelling = text_;
    after_spelling.take(spelling);
    HloType type = read_hlo_type(text_);
    if (text_.rest().size() == after_spelling.rest().size()) types_.emplace(spelling, type);
    return type;
  }

  /// `(a, b) -> (c, d)`, `a -> c`, or a bare list that ends with the results.
  std::vector<HloType> read_result_types() {
    std::vector<HloType> types;
    const auto read_list = [&] {
      const auto add_type = [&] { types.push_back(read_type()); };
      if (text_.take('(')) return text_.items_until(')', add_type);
      for (add_type(); text_.take(',');) add_type();
    };
    // The types of operands are known from where those were made.
    if (Lexer ahead = text_; ahead.at("(")) {
      ahead.bracketed();
      if (ahead.at("->")) text_ = ahead;
    }
    if (!text_.at("->")) read_list();
    if (text_.take("->")) {
      types.clear();
      read_list();
    }
    return types;
  }

  /// `3`, `"text"`, `RFFT`, `dense<1>`, `loc(...)`, `[1] x [0]` or `[b, f]x[i, o]->[b, f]`.
  void skip_value() {
    if (text_.at_string()) {
      text_.string();
      return;
    }
    const std::string_view rest = text_.rest();
    const std::size_t word = text_.until(",:()[]{}<>").size();
    const bool has_bracket =
        word < rest.size() && std::string_view("([{<").find(rest[word]) != std::string_view::npos;
    if (word > 0 && !has_bracket) return;
    const bool is_list = text_.at("[");
    text_.bracketed();
    while (is_list && (text_.take_word("x") || text_.take("->"))) text_.bracketed();
  }

  Lexer text_;
  HloModule module_;
  std::unordered_map<std::string_view, HloType> types_;
  int op_count_ = 0;
};

}  // namespace

HloModule parse_hlo_module(const SourceText& source) { return HloParser(source).run(); }

}  // namespace shardlens
