#include "shardlens/import/stablehlo/compiled.hpp"

#include "shardlens/core/limits.hpp"
#include "shardlens/import/builder.hpp"
#include "shardlens/import/stablehlo/locations.hpp"

// XLA prints one instruction to a line, so lines that hold no collective and no call are passed
// over.

namespace shardlens {
namespace {

constexpr std::pair<std::string_view, StepKind> kCompiledKinds[] = {
    {"all-gather", StepKind::kAllGather},
    {"all-reduce", StepKind::kAllReduce},
    {"reduce-scatter", StepKind::kReduceScatter},
    {"all-to-all", StepKind::kAllToAll},
    {"ragged-all-to-all", StepKind::kAllToAll},
    {"collective-permute", StepKind::kCollectivePermute},
    {"collective-broadcast", StepKind::kCollectivePermute},
};

/// The rest of the line after `marker`.
std::optional<Lexer> after_marker(Lexer line, std::string_view marker) {
  return line.skip_past(marker) ? std::optional(line) : std::nullopt;
}

/// Of `f32[8,4]{1,0}`, or of each item of a tuple.
std::vector<Size> read_compiled_bytes(Lexer& text, int depth) {
  check_hlo_depth(text, depth);
  std::vector<Size> sizes;
  if (text.take('(')) {
    text.items_until(')', [&] {
      if (text.take("/*")) text.skip_past("*/");
      Size& sum = sizes.emplace_back();
      for (const Size bytes : read_compiled_bytes(text, depth + 1)) sum = checked_add(sum, bytes);
    });
    return sizes;
  }
  // Every type but `pred` has its bits in its name.
  const std::string_view type = text.word();
  const std::size_t digit = type.find_first_of("0123456789");
  Size bits =
      digit == std::string_view::npos ? 8 : Lexer(SourceText{.text = type.substr(digit)}).integer();
  text.expect('[');
  text.items_until(']', [&] {
    text.take("<=");
    if (text.at("-")) text.refuse_expected("a size");
    bits = checked_mul(bits, text.integer());
  });
  if (text.at("{")) text.bracketed();
  return {ceil_div(bits, 8)};
}

/// `{{0,1},{2,3}}`, `[2,4]<=[8]` or `mesh['a'=2,'b'=4] {'b'}`. Nothing for all devices.
std::optional<Size> read_group_size(Lexer text) {
  Size size = 1;
  if (text.take_word("mesh")) {
    std::map<std::string, Size> axes;
    text.expect('[');
    text.items_until(']', [&] {
      Size& axis = axes[text.string()];
      text.expect('=');
      axis = text.integer();
    });
    text.skip_past("{");
    text.items_until('}', [&] {
      const Size whole = axes[text.string()];
      const bool is_part = text.take(':');
      if (is_part) text.bracketed();
      size = checked_mul(size, is_part ? text.integer() : whole);
    });
  } else if (text.take('[')) {
    text.items_until(']', [&] { size = text.integer(); });
  } else if (text.take('{') && text.at("{")) {
    const std::string_view group = text.bracketed();
    size += std::count(group.begin(), group.end(), ',');
  } else {
    return std::nullopt;
  }
  if (size < 1 || size > limits::kDevices) text.refuse_expected("groups of devices");
  return size;
}

/// XLA names the collectives that it has combined `jit(f)/(a/add:b/dot)`.
std::string first_of_merged(std::string name) {
  const std::size_t open = name.find("/(");
  if (open == std::string::npos) return name;
  const std::size_t colon = name.find(':', open);
  return colon == std::string::npos ? name : name.erase(colon).erase(open + 1, 1);
}

class CompiledReader {
 public:
  explicit CompiledReader(const SourceText& source) : source_(source) {}

  std::vector<ObservedCollective> run() && {
    Lexer start(source_);
    if (!start.take_word("HloModule")) {
      start.refuse(ErrorCode::kSyntax, "This is no compiled XLA program. Give the text that ",
                   "jax.jit(f).lower(...).compile().as_text() returns.");
    }
    std::string_view rest = source_.text;
    for (std::int64_t number = 1; !rest.empty(); ++number) {
      const std::string_view line = rest.substr(0, rest.find('\n'));
      rest.remove_prefix(std::min(line.size() + 1, rest.size()));
      read_line(Lexer(SourceText{.text = line, .file = source_.file, .line = number}), trim(line));
    }
    if (entry_.empty() || body_ != nullptr) {
      start.refuse(ErrorCode::kSyntax,
                   "This program is cut short: it has no whole ENTRY computation.");
    }
    visit(entry_, 1, 0);
    return std::move(found_);
  }

 private:
  void read_line(Lexer line, std::string_view text) {
    if (text == "}") {
      body_ = nullptr;
    } else if (body_ != nullptr) {
      body_->push_back(line);
    } else if (text.ends_with('{')) {
      const bool is_entry = line.take_word("ENTRY");
      const std::string_view name = read_name(line);
      if (is_entry) entry_ = name;
      body_ = &bodies_[name];
    } else if (line.at_number()) {
      const Size id = line.integer();
      tables_[table_].emplace(id, line);
    } else if (line.take_word("HloModule")) {
      if (auto count = after_marker(line, "num_partitions="))
        devices_ = std::clamp<Size>(count->integer(), 1, limits::kDevices);
    } else if (!text.empty()) {
      table_ = text;
    }
  }

  static std::string_view read_name(Lexer& text) {
    text.take('%');
    return text.until(",(){}=");
  }

  void visit(std::string_view computation, Size times, int depth) {
    for (Lexer line : bodies_[computation]) {
      check_hlo_depth(line, depth);
      if (++work_ > limits::kImportWork)
        line.refuse(ErrorCode::kLimitExceeded, "The program runs too many instructions.");
      add_if_collective(line, times);
      std::optional<Lexer> trips = after_marker(line, R"("known_trip_count":{"n":")");
      const Size inner = trips ? checked_mul(times, std::max<Size>(trips->integer(), 0)) : times;
      for (const std::string_view key :
           {" condition=", " body=", " calls=", " to_apply=", "true_computation=",
            "false_computation=", "_computations="}) {
        std::optional<Lexer> called = after_marker(line, key);
        // Each part of an asynchronous call names what it runs.
        if (!called || after_marker(line, "-done(") || after_marker(line, "-update(")) continue;
        const auto visit_next = [&] { visit(read_name(*called), inner, depth + 1); };
        called->take('{') ? called->items_until('}', visit_next) : visit_next();
      }
    }
  }

  void add_if_collective(Lexer line, Size times) {
    for (const auto& [name, kind] : kCompiledKinds) {
      const bool is_start = after_marker(line, cat(' ', name, "-start(")).has_value();
      if (!is_start && !after_marker(line, cat(' ', name, '('))) continue;
      line.skip_past("=");
      const std::vector<Size> sizes = read_compiled_bytes(line, 0);
      // These return their operands, then their results, and then some state.
      const bool has_operands = is_start && kind != StepKind::kAllReduce && sizes.size() > 1;
      Size result = 0;
      for (const Size bytes : sizes) result = checked_add(result, bytes);
      if (has_operands) result = sizes[1];

      ObservedCollective collective{.kind = kind, .times = times, .source = source_of(line)};
      if (kind != StepKind::kCollectivePermute) {
        const std::optional<Lexer> groups = after_marker(line, "replica_groups=");
        collective.devices = (groups ? read_group_size(*groups) : std::nullopt).value_or(devices_);
      }
      const Size operand = kind == StepKind::kAllGather ? result / collective.devices
                           : kind == StepKind::kReduceScatter
                               ? checked_mul(result, collective.devices)
                               : result;
      collective.bytes = step_bytes(kind, operand, collective.devices);
      if (auto op = after_marker(line, "op_name=")) collective.op = first_of_merged(op->string());
      if (collective.bytes > 0 && times > 0) found_.push_back(std::move(collective));
      if (length(found_) > limits::kHloOperators)
        line.refuse(ErrorCode::kLimitExceeded, "The program has too many collectives.");
      return;
    }
  }

  [[nodiscard]] std::optional<Lexer> row(std::string_view table, const std::optional<Lexer>& from,
                                         std::string_view key) {
    std::optional<Lexer> id = from ? after_marker(*from, key) : std::nullopt;
    if (!id) return std::nullopt;
    const auto found = tables_[table].find(id->integer());
    return found == tables_[table].end() ? std::nullopt : std::optional(found->second);
  }

  /// An instruction has its own file and line, or else a frame in the tables at the top.
  std::string source_of(const Lexer& line) {
    std::optional<Lexer> file = after_marker(line, "source_file=");
    std::optional<Lexer> number = after_marker(line, "source_line=");
    if (const auto place = row("FileLocations", row("StackFrames", line, "stack_frame_id="),
                               "file_location_id=")) {
      file = row("FileNames", place, "file_name_id=");
      number = after_marker(*place, " line=");
    }
    return file && number ? user_source_line(file->string(), number->integer()) : std::string();
  }

  SourceText source_;
  std::map<std::string_view, std::vector<Lexer>> bodies_;
  std::vector<Lexer>* body_ = nullptr;
  std::string_view entry_;
  std::map<std::string_view, std::map<Size, Lexer>> tables_;
  std::string_view table_;
  Size devices_ = 1;
  Size work_ = 0;
  std::vector<ObservedCollective> found_;
};

}  // namespace

std::vector<ObservedCollective> read_compiled_collectives(const SourceText& source) {
  return CompiledReader(source).run();
}

}  // namespace shardlens
