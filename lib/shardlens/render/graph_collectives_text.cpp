#include "shardlens/render/graph_collectives_text.hpp"

#include <algorithm>
#include <limits>
#include <map>

#include "shardlens/model/key.hpp"
#include "shardlens/render/name_text.hpp"

namespace shardlens {
namespace {

constexpr int kMostCollectiveRows = 32;

/// A line of the summary: a collective, and those like it in other layers.
struct CollectiveRow {
  const Collective* first = nullptr;
  int count = 1;
  NameRange tensors;
  NameRange consumers;
};

/// Names that do not count their layers, such as an export's `mul_3`, are followed by them.
NameRange tensors_of_fold(const Program& program, const FoldedCollective& fold) {
  const std::string& first = program.name_of(fold.first->tensor);
  const std::string& last = program.name_of(fold.last->tensor);
  if (auto range = NameRange::of(first, last, fold.count)) return std::move(*range);
  const auto in_layer = [&](const Collective& collective) {
    const int layer = program.model.ops[program.instruction_of(collective).op].layer;
    return layer == kNoLayer ? "" : cat(first, " in layers ", layer);
  };
  const auto layers = NameRange::of(in_layer(*fold.first), in_layer(*fold.last), fold.count);
  return layers && !layers->numbers.empty() ? *layers : NameRange{cat(first, " to ", last)};
}

NameRange consumers_of_fold(const Program& program, const FoldedCollective& fold) {
  const auto name = [&](const Collective& collective) -> std::string {
    return collective.consumer == kNoOp ? "-" : program.model.ops[collective.consumer].name;
  };
  return NameRange::of(name(*fold.first), name(*fold.last), fold.count)
      .value_or(NameRange{name(*fold.first)});
}

/// Adds `other` to the row, if the two differ only in their layers.
bool take_into(CollectiveRow& row, CollectiveRow& other, const GraphAccount& account) {
  const auto gist_of = [&](const CollectiveRow& each) {
    std::string reason = account.cause(*each.first).reason;
    std::erase_if(reason, [](char c) { return c >= '0' && c <= '9'; });
    return reason;
  };
  const bool is_alike = row.tensors.joins(other.tensors) &&
                        (row.consumers == other.consumers || row.consumers.joins(other.consumers));
  if (!is_alike || gist_of(row) != gist_of(other)) return false;
  row.count += other.count;
  row.tensors.numbers.merge(other.tensors.numbers);
  row.consumers.numbers.merge(other.consumers.numbers);
  return true;
}

/// One odd layer, such as a stage's first, ends a repeat. Its pieces are put together again here.
std::vector<CollectiveRow> collective_rows(const GraphAccount& account) {
  const Program& program = account.program;
  std::vector<CollectiveRow> rows;
  std::map<std::string, std::size_t> latest;
  for (const FoldedCollective& fold : fold_collectives(account)) {
    const Collective& first = *fold.first;
    const Instruction& instruction = program.instruction_of(first);
    CollectiveRow row{&first, fold.count, tensors_of_fold(program, fold),
                      consumers_of_fold(program, fold)};
    std::string key;
    append_keys(key, row.tensors.before, row.tensors.after, row.consumers.after, first.kind,
                first.mesh_dims.as_set(), first.bytes, first.from, first.to, instruction.phase,
                instruction.times);
    const auto [like, is_new] = latest.try_emplace(std::move(key));
    if (!is_new && take_into(rows[like->second], row, account)) continue;
    like->second = rows.size();
    rows.push_back(std::move(row));
  }
  return rows;
}

/// Keeps the rows that send most, in their order, and returns a line about the rest.
std::string keep_largest_collectives(const Program& program, std::vector<CollectiveRow>& rows) {
  const auto sent = [&](const CollectiveRow& row) {
    return program.bytes_in_step(*row.first) * row.count;
  };
  std::sort(rows.begin(), rows.end(), [&](const auto& a, const auto& b) {
    return sent(a) != sent(b) ? sent(a) > sent(b) : a.first < b.first;
  });
  Size count = 0;
  Size bytes = 0;
  for (; length(rows) > kMostCollectiveRows; rows.pop_back()) {
    count += rows.back().count * program.instruction_of(*rows.back().first).times;
    bytes += sent(rows.back());
  }
  std::sort(rows.begin(), rows.end(),
            [](const auto& a, const auto& b) { return a.first < b.first; });
  return count == 0
             ? ""
             : cat("and ", count, " smaller, ", human_bytes(bytes), " in all (--all lists them)");
}

class PhaseTable {
 public:
  PhaseTable(const GraphPage& page, Phase phase, std::vector<CollectiveRow> rows)
      : page_(page), program_(page.program), phase_(phase), rows_(std::move(rows)) {}

  /// A narrow window loses the consumers, then the middle of long names, and then has the names
  /// under their rows.
  void write() const {
    Columns columns;
    if (page_.room_beside(table(columns)) < 0) columns.consumers = false;
    if (const int room = page_.room_beside(table(columns)); room < 0) {
      int longest = 0;
      for (const CollectiveRow& row : rows_) {
        longest = std::max(longest, display_width(printable(row.tensors.text())));
      }
      columns.longest_name = longest + room;
      columns.tensors =
          columns.longest_name >= kShortestUsefulName && page_.room_beside(table(columns)) >= 0;
    }
    page_.out += '\n';
    page_.write(table(columns));
  }

 private:
  static constexpr int kShortestUsefulName = 32;

  struct Columns {
    bool tensors = true;
    bool consumers = true;
    int longest_name = std::numeric_limits<int>::max();
  };

  [[nodiscard]] Table table(const Columns& columns) const {
    std::vector<std::string_view> headings{name_of(phase_), "over"};
    if (columns.tensors) headings.emplace_back("tensor");
    if (columns.consumers) headings.emplace_back("consumer");
    headings.emplace_back("bytes");
    Table table(page_.style, headings);
    table.align_right(length(headings) - 1).note("reason");
    for (const CollectiveRow& row : rows_) {
      const Collective& collective = *row.first;
      const Size count = row.count * program_.instruction_of(collective).times;
      table.row().cell(name_of(collective.kind), Tone::kChanged);
      table.cell(program_.mesh.label(collective.mesh_dims));
      columns.tensors ? table.cell(shortened_name(row.tensors.text(), columns.longest_name))
                      : table.below(row.tensors.text());
      if (columns.consumers) table.cell(row.consumers.text());
      table.cell(count > 1 ? cat(count, " x ") : "", Tone::kAccent)
          .extend(human_bytes(collective.bytes));
      table.note(page_.account.cause(collective).reason);
    }
    return table;
  }

  const GraphPage& page_;
  const Program& program_;
  Phase phase_;
  std::vector<CollectiveRow> rows_;
};

}  // namespace

void render_collectives(const GraphPage& page) {
  std::vector<CollectiveRow> rows = collective_rows(page.account);
  const std::string rest =
      page.questions.in_full ? "" : keep_largest_collectives(page.program, rows);
  for (const Phase phase :
       {Phase::kForward, Phase::kRecompute, Phase::kBackward, Phase::kOptimizer}) {
    std::vector<CollectiveRow> some;
    std::copy_if(rows.begin(), rows.end(), std::back_inserter(some), [&](const auto& row) {
      return page.program.instruction_of(*row.first).phase == phase;
    });
    if (!some.empty()) PhaseTable(page, phase, std::move(some)).write();
  }
  if (!rest.empty()) page.line(rest, 2, Tone::kFaint);
}

}  // namespace shardlens
