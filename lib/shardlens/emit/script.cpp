#include "shardlens/emit/script.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "shardlens/emit/facts.hpp"
#include "shardlens/notation/lexer.hpp"
#include "shardlens/render/style.hpp"
#include "shardlens/render/wrap.hpp"

namespace shardlens::emit {
namespace {

void append_comment(std::string& out, std::string_view text, std::string_view first,
                    std::string_view later) {
  std::string_view lead = first;
  for (const std::string& line : wrap_words(text, kScriptWidth - static_cast<int>(lead.size()))) {
    append_all(out, lead, line, '\n');
    lead = later;
  }
}

/// As `key_in` folds it: each word that is all digits becomes `*`.
std::string without_numbers(std::string_view name) {
  constexpr std::string_view kWordCharacters =
      "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  std::string folded;
  while (!name.empty()) {
    const std::string_view word =
        name.substr(0, std::max<std::size_t>(name.find_first_not_of(kWordCharacters), 1));
    folded += word.find_first_not_of("0123456789") == std::string_view::npos ? "*" : word;
    name.remove_prefix(word.size());
  }
  return folded;
}

std::string mesh_with_roles(const Program& program) {
  const std::vector<std::string> names = dim_names_of(program.mesh);
  std::vector<std::string> dims;
  for (const MeshDim dim : program.mesh.dims()) {
    std::vector<std::string_view> roles;
    for (const Role role : program.roles.of(dim)) roles.push_back(name_of(role));
    dims.push_back(cat(names[dim.index()], '=', program.mesh.size(dim),
                       roles.empty() ? "" : cat(" (", join(roles), ')')));
  }
  return cat(counted(program.mesh.device_count(), "device"), ": ", join(dims), '.');
}

}  // namespace

void Script::comment(std::string_view text, int indent) {
  const std::string lead = std::string(static_cast<std::size_t>(indent), ' ') + "# ";
  append_comment(body_, text, lead, lead);
}

void Script::add_difference(std::string sentences) {
  if (std::find(differences_.begin(), differences_.end(), sentences) != differences_.end()) return;
  differences_.push_back(std::move(sentences));
}

Emitted Script::finish(std::string_view title, const Program& program,
                       std::string_view preamble) && {
  // Python takes `coding: x` in either of the first two lines as an order, so they hold no names.
  std::string text = cat("# ", title, "\n#\n");
  append_comment(text, mesh_with_roles(program), "# ", "# ");
  if (!differences_.empty()) text += "#\n# Where this is not the plan:\n";
  for (const std::string& each : differences_) append_comment(text, each, "# - ", "#   ");
  append_all(text, '\n', preamble, body_);
  return {std::move(text), std::move(differences_)};
}

std::string string_code(std::string_view text) {  // JAX's paths are full of single quotes.
  const bool reads_better = text.find('\'') != std::string_view::npos &&
                            text.find_first_of("\"\\") == std::string_view::npos;
  return printable(reads_better ? cat('"', text, '"') : python_string(text));
}

std::string some_of(const std::vector<std::string>& names) {
  constexpr int kNamed = 3;
  std::map<std::string, std::set<std::string_view>> members;
  std::vector<std::string> folds;
  for (const std::string& name : names) {
    const auto [entry, is_new] = members.try_emplace(without_numbers(name));
    if (is_new) folds.push_back(entry->first);
    entry->second.insert(name);
  }
  std::string text;
  for (int i = 0; i < std::min(length(folds), kNamed); ++i) {
    const std::set<std::string_view>& alike = members[folds[i]];
    if (i > 0) text += i + 1 == length(folds) ? " and " : ", ";
    text += in_quotes(alike.size() > 1 ? folds[i] : *alike.begin());
  }
  return length(folds) > kNamed ? cat(text, " and ", length(folds) - kNamed, " more") : text;
}

void NameTable::add(std::string name, std::string value, std::string remark) {
  rows_.push_back({std::move(name), std::move(value), std::move(remark)});
}

bool NameTable::empty() const {
  return std::all_of(rows_.begin(), rows_.end(), [](const Row& row) { return row.value.empty(); });
}

bool NameTable::mentions(std::string_view code) const {
  return std::any_of(rows_.begin(), rows_.end(),
                     [&](const Row& row) { return row.value.find(code) != std::string::npos; });
}

void NameTable::write(Script& script, std::string_view variable) const {
  struct Fold {
    const Row* first = nullptr;
    int rows = 0;
    bool same_value = true;
    bool same_remark = true;
  };
  std::map<std::string, Fold> folds;
  for (const Row& row : rows_) {
    Fold& fold = folds.try_emplace(without_numbers(row.name), Fold{&row}).first->second;
    ++fold.rows;
    fold.same_value = fold.same_value && row.value == fold.first->value;
    fold.same_remark = fold.same_remark && row.remark == fold.first->remark;
  }
  script.line(variable, empty() ? " = {}" : " = {");
  for (const Row& row : rows_) {
    const auto& [folded, fold] = *folds.find(without_numbers(row.name));
    const bool shares = fold.same_value && fold.rows > 1;
    if (row.value.empty() || (shares && fold.first != &row)) continue;
    const bool has_remark = !row.remark.empty() && (!shares || fold.same_remark);
    script.line("    ", string_code(shares ? folded : row.name), ": ", row.value, ',',
                has_remark ? "  # " + printable(row.remark) : "");
  }
  if (!empty()) script.line('}');
}

void write_key_lookup(Script& script) {
  script.line(R"py(

def key_in(table, name):
    """The key that a name has, or would have. A * stands for any number."""
    return name if name in table else re.sub(r'\b[0-9]+\b', '*', name, flags=re.ASCII))py");
}

void write_stages(Script& script, const Program& program) {
  constexpr std::string_view kIndent = "     ";
  script.line();
  script.comment(cat("What each stage holds. Stage s is on device s % ",
                     program.devices_in({Role::kPipeline}), " of the pipeline."));
  script.line("STAGES = [");
  for (const std::vector<std::string>& stage : contents_by_stage(program)) {
    std::string row = "    [";
    for (const std::string& name : stage) {
      const std::string item = string_code(name);
      if (&name != stage.data()) row += ", ";
      if (row.size() > kIndent.size() && row.size() + item.size() + 2 > kScriptWidth) {
        row.pop_back();
        script.line(std::exchange(row, kIndent));
      }
      row += item;
    }
    script.line(row, "],");
  }
  script.line(']');
}

}  // namespace shardlens::emit
