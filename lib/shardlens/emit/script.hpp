#pragma once

#include "shardlens/emit/emit.hpp"

namespace shardlens::emit {

inline constexpr int kScriptWidth = 100;

/// A file being written, in a language whose comments start with `#`.
class Script {
 public:
  /// Code. Text from the model gets here only through `string_code`.
  template <typename... Parts>
  void line(const Parts&... parts) {
    append_all(body_, parts..., '\n');
  }
  /// Any text, wrapped.
  void comment(std::string_view text, int indent = 0);
  /// Records where the file departs from the plan, in whole sentences.
  template <typename... Parts>
  void differs(const Parts&... parts) {
    add_difference(cat(parts...));
  }

  /// Heads the file with what it is for, the mesh and the differences. `preamble` follows those.
  [[nodiscard]] Emitted finish(std::string_view title, const Program& program,
                               std::string_view preamble = {}) &&;

 private:
  void add_difference(std::string sentences);

  std::string body_;
  std::vector<std::string> differences_;
};

/// A Python string that a terminal can show.
std::string string_code(std::string_view text);

/// `(2, 4)` or `(8,)`
template <typename Range>
std::string tuple_of(const Range& items) {
  return cat('(', join(items), items.size() == 1 ? ",)" : ")");
}

/// For sentences: the names with `*` for their numbers, as `"a.*.w", "b" and 3 more`.
std::string some_of(const std::vector<std::string>& names);

/// A Python dict by name. Names that differ only in their numbers share an entry, with `*` for
/// each number, if they all have one value.
class NameTable {
 public:
  /// `value` is code; `remark` follows it as a comment.
  void add(std::string name, std::string value, std::string remark = {});
  /// The name has no entry, so no `*` may stand for it.
  void leave_out(std::string name) { add(std::move(name), {}); }

  [[nodiscard]] bool empty() const;
  /// Whether some value has this text in it.
  [[nodiscard]] bool mentions(std::string_view code) const;
  void write(Script& script, std::string_view variable) const;

 private:
  struct Row {
    std::string name;
    std::string value;
    std::string remark;
  };

  std::vector<Row> rows_;
};

/// Defines `key_in(table, name)`, which reads a NameTable. It needs `import re`.
void write_key_lookup(Script& script);

/// Defines `STAGES`, a list of the modules or parameters of each stage of a pipeline.
void write_stages(Script& script, const Program& program);

}  // namespace shardlens::emit
