#include <charconv>

#include "shardlens/import/builder.hpp"
#include "shardlens/import/stablehlo/syntax.hpp"

namespace shardlens {
namespace {

constexpr int kMostHloIntegers = 1 << 20;

void read_hlo_element_type(Lexer& text, HloType& type) {
  const Lexer start = text;
  if (text.take("!quant.")) {
    text.word();
    Lexer storage = text;
    text.bracketed();
    storage.expect('<');
    text = std::exchange(storage, text);
    read_hlo_element_type(text, type);
    text = storage;
    return;
  }
  const std::string_view name = text.word();
  if (name == "complex") {
    type.dtype = text.bracketed() == "<f64>" ? DType::kComplex128 : DType::kComplex64;
    return;
  }
  using enum DType;
  static constexpr std::pair<std::string_view, DType> kByName[] = {
      {"f32", kFloat32}, {"bf16", kBfloat16}, {"i32", kInt32},    {"i1", kBool},
      {"i8", kInt8},     {"i16", kInt16},     {"i64", kInt64},    {"ui8", kUint8},
      {"ui16", kUint16}, {"ui32", kUint32},   {"ui64", kUint64},  {"f16", kFloat16},
      {"f64", kFloat64}, {"u8", kUint8},      {"tf32", kFloat32}, {"index", kInt64},
      {"i4", kInt8},     {"i2", kInt8},       {"ui4", kUint8},    {"ui2", kUint8}};
  const std::string_view signless = name.starts_with("si") ? name.substr(1) : name;
  const auto* found = std::find_if(std::begin(kByName), std::end(kByName),
                                   [&](const auto& entry) { return entry.first == signless; });
  if (found != std::end(kByName)) {
    type.dtype = found->second;
  } else if (name.size() > 2 && name[0] == 'f' && name[2] == 'E') {
    type.dtype = name.starts_with("f8E5") ? kFloat8E5M2 : kFloat8E4M3;
  } else {
    start.refuse_expected("an element type, such as f32");
  }
  if (name.ends_with("i4") || name.starts_with("f4E")) type.packed = 2;
  if (name.ends_with("i2")) type.packed = 4;
}

bool is_sdy_constraint(const HloOp& op) {
  return (op.name == "sdy.sharding_constraint" || op.name == "sdy.reshard") &&
         op.results.size() == 1 && op.operands.size() == 1;
}

/// Up to the comma or the bracket that ends an entry.
void skip_hlo_entry(Lexer& text, char close) {
  while (text.peek() != ',' && text.peek() != close) {
    if (text.at_string()) {
      text.string();
    } else if (std::string_view("([{<").find(text.peek()) != std::string_view::npos) {
      text.bracketed();
    } else if (!text.take("->") && !text.take('-') && text.until(",()[]{}<>\"-").empty()) {
      text.refuse_expected(cat(R"("," or ")", close, '"'));
    }
  }
}

void append_hlo_integers(Lexer& text, Integers& integers, int depth) {
  check_hlo_depth(text, depth);
  if (text.take('[')) {
    text.items_until(']', [&] { append_hlo_integers(text, integers, depth + 1); });
  } else if (text.take_word("true")) {
    integers.push_back(1);
  } else {
    integers.push_back(text.take_word("false") ? 0 : text.integer());
  }
  if (integers.size() > kMostHloIntegers) {
    text.refuse(ErrorCode::kLimitExceeded, "A list may have ", kMostHloIntegers, " numbers.");
  }
}

/// MLIR prints more than a hundred elements as the hex digits of their little-endian bytes.
Integers hlo_integers_of_hex(const Lexer& place, std::string_view hex) {
  constexpr std::size_t kDigits = 2 * sizeof(Size);
  if (!hex.starts_with("0x") || hex.size() % kDigits != 2 ||
      hex.size() / kDigits > kMostHloIntegers) {
    place.refuse_expected("64-bit integers");
  }
  Integers integers;
  for (hex.remove_prefix(2); !hex.empty(); hex.remove_prefix(kDigits)) {
    std::uint64_t bits = 0;
    for (std::size_t at = kDigits; at > 0; at -= 2) {
      unsigned char byte = 0;
      std::from_chars(hex.data() + at - 2, hex.data() + at, byte, 16);
      bits = bits << 8U | byte;
    }
    integers.push_back(static_cast<Size>(bits));
  }
  return integers;
}

}  // namespace

void check_hlo_depth(const Lexer& text, int depth) {
  if (depth <= limits::kImportNesting) return;
  text.refuse(ErrorCode::kLimitExceeded, "This is nested more than ", limits::kImportNesting,
              " deep, which is the limit.");
}

HloType read_hlo_type(Lexer& text, int depth) {
  check_hlo_depth(text, depth);
  HloType type;
  if (text.take('!')) {
    text.word();
    if (text.at("<")) text.bracketed();
    return type;
  }
  if (text.take("tuple<")) {
    auto& items = type.items.emplace();
    text.items_until('>', [&] { items.push_back(read_hlo_type(text, depth + 1)); });
    return type;
  }
  const Lexer start = text;
  if (!text.take("tensor<")) text.refuse_expected("a type, such as tensor<8x4xf32>");
  while (text.at_number() || text.at("?") || text.at("*")) {
    if (!text.at_number() || text.at("-")) {
      text.refuse(ErrorCode::kUnsupported, "This size is not known until run time. ",
                  "Lower the function with arguments of fixed shapes.");
    }
    type.shape.push_back(text.integer());
    text.expect('x');
  }
  read_hlo_element_type(text, type);
  if (text.take(',')) skip_hlo_entry(text, '>');
  text.expect('>');
  try {
    validate_shape(type.shape, "this tensor");
  } catch (const Error& error) {
    start.refuse(error.code(), error.message());
  }
  return type;
}

void read_hlo_attributes(Lexer& text, char close, HloAttributes& attributes, int depth) {
  check_hlo_depth(text, depth);
  text.items_until(close, [&] {
    const std::string_view before = text.rest();
    const std::string_view name =
        text.at_string() ? before.substr(1, text.string().size()) : text.word();
    if (name.empty()) text.refuse_expected("an attribute's name");
    text.take('=');
    attributes.emplace_back(name, text);
    Lexer inner = text;
    const bool is_record = inner.take("#stablehlo.") || inner.take("#mhlo.");
    if (is_record && !inner.word().empty() && inner.take('<') && !Lexer(inner).keyword().empty()) {
      read_hlo_attributes(inner, '>', attributes, depth + 1);
    } else if (name.ends_with("backend_config") && inner.take('{')) {
      read_hlo_attributes(inner, '}', attributes, depth + 1);
    }
    skip_hlo_entry(text, close);
  });
}

std::optional<double> read_hlo_splat(Lexer text, DType dtype) {
  if (!text.take("dense<")) return std::nullopt;
  if (text.take_word("true")) return 1;
  if (text.take_word("false")) return 0;
  if (!text.at_number() || text.at("0x") || dtype >= DType::kComplex64) return std::nullopt;
  const std::string_view digits = text.until(">");
  double number = 0;
  const auto read = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  return read.ec == std::errc() ? std::optional(number) : std::nullopt;
}

std::optional<Lexer> HloAttributes::find(std::string_view names) const {
  while (!empty() && !names.empty()) {
    const std::string_view wanted = names.substr(0, names.find(' '));
    for (const auto& [name, value] : *this) {
      if (same_text(name, wanted)) return value;
    }
    names.remove_prefix(std::min(wanted.size() + 1, names.size()));
  }
  return std::nullopt;
}

Integers HloAttributes::integers(std::string_view names) const {
  std::optional<Lexer> found = find(names);
  Integers integers;
  if (!found) return integers;
  Lexer& text = *found;
  if (text.take("array<")) {
    text.word();
    text.take(':');
    text.items_until('>', [&] { append_hlo_integers(text, integers, 0); });
  } else if (!text.take("dense<")) {
    append_hlo_integers(text, integers, 0);
  } else if (text.at_string()) {
    const Lexer place = text;
    integers = hlo_integers_of_hex(place, text.string());
  } else if (!text.at(">")) {
    const bool is_splat = !text.at("[");
    append_hlo_integers(text, integers, 0);
    text.expect('>');
    if (is_splat && text.take(':')) {
      const Size count = std::min<Size>(element_count(read_hlo_type(text).shape), kMostHloIntegers);
      integers = Integers(static_cast<int>(count), integers[0]);
    }
  }
  return integers;
}

Size HloAttributes::integer(std::string_view names, Size otherwise) const {
  std::optional<Lexer> text = find(names);
  return text ? text->integer() : otherwise;
}

std::string HloAttributes::text(std::string_view names) const {
  std::optional<Lexer> text = find(names);
  if (!text) return {};
  if (text->at("@")) return std::string(text->name_after('@'));
  if (text->at_string()) return text->string();
  // `#stablehlo<comparison_direction LT>`
  if (text->take('#') && text->skip_past("<")) text->word();
  return std::string(text->word());
}

std::string_view HloOp::kind() const {
  for (const std::string_view dialect : {"stablehlo.", "chlo.", "mhlo.", "func."}) {
    if (name.starts_with(dialect)) return name.substr(dialect.size());
  }
  return name;
}

HloUse HloRegion::unconstrained(HloUse value) const {
  for (auto op = ops.rbegin(); op != ops.rend(); ++op) {
    if (is_sdy_constraint(*op) && op->results[0] == value) value = op->operands[0];
  }
  return value;
}

const HloOp& HloRegion::first_operator() const {
  return *std::find_if_not(ops.begin(), ops.end() - 1, is_sdy_constraint);
}

const HloOp* HloRegion::definition_of(HloUse value) const {
  value = unconstrained(value);
  for (const HloOp& op : ops) {
    if (!op.results.empty() && op.results[0] == value) return &op;
  }
  return nullptr;
}

}  // namespace shardlens
