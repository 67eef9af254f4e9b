#include "shardlens/render/compiler_advice_text.hpp"

#include "shardlens/notation/jax_calls.hpp"
#include "shardlens/render/table.hpp"

namespace shardlens {
namespace {

constexpr int kAdviceRows = 16;

void write_advice_table(const GraphPage& page, const Table& table, int rows) {
  page.write(table);
  if (rows > kAdviceRows && !page.questions.in_full) {
    page.line(cat("and ", rows - kAdviceRows, " more, which --all shows"), 2, Tone::kFaint);
  }
}

}  // namespace

void render_observed(const GraphPage& page) {
  if (!page.questions.observed) return;
  Size total = 0;
  Size avoidable = 0;
  std::vector<JudgedCollective> folded;
  std::map<std::string, std::size_t> places;
  for (const auto& [observed, needed] : *page.questions.observed) {
    total = add_bytes(total, observed.bytes_in_step());
    if (!needed) avoidable = add_bytes(avoidable, observed.bytes_in_step());
    const std::string key = cat(name_of(observed.kind), ' ', observed.bytes, needed ? '+' : '-',
                                observed.source, observed.op);
    const auto [place, is_new] = places.emplace(key, folded.size());
    if (is_new) {
      folded.push_back({observed, needed});
    } else {
      folded[place->second].observed.times =
          add_bytes(folded[place->second].observed.times, observed.times);
    }
  }
  std::sort(folded.begin(), folded.end(), [](const auto& a, const auto& b) {
    return std::tuple(a.needed, -a.observed.bytes_in_step(), a.observed.source, a.observed.op,
                      a.observed.kind) < std::tuple(b.needed, -b.observed.bytes_in_step(),
                                                    b.observed.source, b.observed.op,
                                                    b.observed.kind);
  });
  page.out += '\n';
  page.line(
      cat("XLA sends ", human_bytes(total), ", of which ",
          avoidable == 0 ? "none" : human_bytes(avoidable), " is avoidable. This layout sends ",
          human_bytes(page.account.estimate.totals.bytes), '.'),
      0, Tone::kStrong);
  if (folded.empty()) return;
  Table table(page.style, {"", "collective", "devices", "sent", "line"});
  table.align_right(2).align_right(3).note("operator");
  for (int i = 0; i < length(folded) && (i < kAdviceRows || page.questions.in_full); ++i) {
    const auto& [observed, needed] = folded[i];
    table.row().cell(needed ? "needed" : "avoidable", needed ? Tone::kFaint : Tone::kChanged);
    table.cell(name_of(observed.kind)).cell(cat(observed.devices));
    table.cell(
        cat(observed.times > 1 ? cat(observed.times, " x ") : "", human_bytes(observed.bytes)));
    table.cell(observed.source).note(observed.op.substr(observed.op.rfind('/') + 1));
  }
  write_advice_table(page, table, length(folded));
}

void render_constraints(const GraphPage& page) {
  const Program& program = page.program;
  Table table(page.style, {"line", "value", "shape"});
  table.note("call");
  int rows = 0;
  for (const Constraint& constraint : page.questions.constraints) {
    const ModelTensor& tensor = program.model.tensors[constraint.tensor];
    const ModelOp& op = program.model.ops[constraint.op];
    const auto call = jax_constraint_call(tensor, program.layouts[constraint.layout], program.mesh);
    if (!call || (++rows > kAdviceRows && !page.questions.in_full)) continue;
    table.row().cell(op.source).cell(
        cat(constraint.is_operand ? "operand of " : "result of ", op.type));
    table.cell(cat(tensor.shape)).note(*call, Tone::kAccent);
  }
  if (rows == 0) return;
  page.out += '\n';
  page.line("To get this layout from JAX:", 0, Tone::kStrong);
  write_advice_table(page, table, rows);
}

}  // namespace shardlens
