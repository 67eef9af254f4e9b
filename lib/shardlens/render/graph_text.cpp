#include "shardlens/render/graph_text.hpp"

#include <map>

#include "shardlens/core/shard.hpp"
#include "shardlens/explain/graph/modules.hpp"
#include "shardlens/render/compiler_advice_text.hpp"
#include "shardlens/render/graph_collectives_text.hpp"
#include "shardlens/render/graph_why_text.hpp"
#include "shardlens/render/program_text.hpp"
#include "shardlens/render/step_time_text.hpp"
#include "shardlens/render/table.hpp"
#include "shardlens/render/training_text.hpp"
#include "shardlens/render/wrap.hpp"

namespace shardlens {
namespace {

void render_graph_title(const GraphPage& page) {
  const Program& program = page.program;
  const auto count = [&](Phase phase) {
    return std::count_if(program.model.ops.begin(), program.model.ops.end(),
                         [&](const ModelOp& op) { return op.phase == phase; });
  };
  const auto backward = count(Phase::kBackward);
  page.line(
      cat(counted(count(Phase::kForward), "operator"),
          backward > 0 ? cat(", and ", backward, " backward,") : "", " on mesh ", program.mesh),
      0, Tone::kStrong);
  std::vector<std::string> roles;
  for (const MeshDim dim : program.mesh.dims()) {
    if (program.mesh.size(dim) == 1) continue;
    const bool is_given = program.model.roles.dims().contains(dim);
    const std::string names = roles_text(program.roles, dim);
    roles.push_back(cat(program.mesh.label(dim), " is ", names.empty() ? "free" : names,
                        is_given || names.empty() ? "" : " (implied)"));
  }
  if (!roles.empty()) page.line(cat("roles: ", join(roles)), 0, Tone::kFaint);
  if (program.model.train) page.line(cat("train: ", describe_training(program)), 0, Tone::kFaint);
}

void render_graph_totals(const GraphPage& page) {
  const Totals& totals = page.account.estimate.totals;
  const bool has_stages = page.program.devices_in({Role::kPipeline}) > 1;
  const bool is_narrow = page.width && *page.width < 72;
  Table table(page.style, {has_stages ? "busiest device" : "per device"});
  table.align_right(1);
  table.row().cell("sent").cell(human_bytes(totals.bytes), Tone::kStrong);
  if (totals.traffic.empty()) table.note("no collectives");
  for (const Traffic& traffic : totals.traffic) {
    if (&traffic != &totals.traffic.front()) table.row().cell("").cell("");
    const std::string count =
        is_narrow ? "" : cat(" in ", counted(traffic.collectives, "collective"));
    table.note(cat(human_bytes(traffic.bytes), count, " over ",
                   page.program.mesh.label(MeshDims(traffic.mesh_dims))));
  }
  if (totals.flops > 0) {
    table.row().cell("compute").cell(human_flops(totals.flops));
    table.note(cat("of the model's ", human_flops(totals.model_flops)));
  }
  page.out += '\n';
  if (const std::optional<StepMemory>& memory = page.account.estimate.memory) {
    page.write(table);
    page.out += '\n';
    render_step_memory(page, *memory);
    return;
  }
  table.row().cell("parameters").cell(human_bytes(totals.parameter_bytes));
  if (totals.peak_gathered_bytes > 0) {
    table.row().cell("gathered parameters").cell(human_bytes(totals.peak_gathered_bytes));
    table.note("at most");
  }
  if (totals.gradient_bytes > 0) {
    table.row().cell("gradients").cell(human_bytes(totals.gradient_bytes));
  }
  table.row().cell("peak activations").cell(human_bytes(totals.peak_activation_bytes));
  if (totals.peak_op != kNoOp) {
    table.note(cat("at ", page.program.model.ops[totals.peak_op].name));
  }
  page.write(table);
}

void render_search_savings(const GraphPage& page, const Totals& searched) {
  const Totals& eager = page.account.estimate.totals;
  const Size bytes = eager.bytes - searched.bytes;
  const double flops = eager.flops - searched.flops;
  std::vector<std::string> changes;
  if (bytes != 0) {
    changes.push_back(cat("send ", human_bytes(std::abs(bytes)), bytes > 0 ? " less" : " more"));
  }
  if (flops != 0) {
    changes.push_back(cat("compute ", human_flops(std::abs(flops)), flops > 0 ? " less" : " more"));
  }
  page.out += '\n';
  page.line(changes.empty()
                ? "The searched layout would save nothing."
                : cat("Without --eager, the searched layout would ", join(changes, " and "), '.'));
}

void render_graph_warnings(const GraphPage& page) {
  const auto warn = [&](std::string_view label, std::string_view text) {
    const int indent = length(label) + 1;
    const std::vector<std::string> lines =
        page.width ? wrap_words(text, std::max(indent, *page.width - indent))
                   : std::vector<std::string>{std::string(text)};
    page.style.paint(page.out, Tone::kChanged, label);
    for (const std::string& line : lines) {
      page.style.line(page.out, line, &line == &lines.front() ? 1 : indent);
    }
  };
  const GraphAccount& account = page.account;
  const std::vector<ModelOp>& ops = page.program.model.ops;
  if (!account.unsupported.empty() || !account.warnings.empty()) page.out += '\n';
  std::map<std::string_view, std::vector<OpId>> by_type;
  for (const OpId op : account.unsupported) by_type[ops[op].type].push_back(op);
  for (const auto& [type, ids] : by_type) {
    warn("unsupported:", cat(type, " has no rule, so it runs replicated (", ops[ids[0]].name,
                             ids.size() > 1 ? cat(" and ", ids.size() - 1, " more") : "", ")."));
  }
  for (const GraphWarning& warning : account.warnings) warn("warning:", warning.message);
}

void render_graph_summary(const GraphPage& page) {
  render_graph_title(page);
  render_collectives(page);
  render_graph_totals(page);
  if (page.account.estimate.time) render_step_time(page, *page.account.estimate.time);
  if (page.questions.searched) render_search_savings(page, *page.questions.searched);
  render_graph_warnings(page);
}

void render_tensor_layouts(GraphPage& page, const std::vector<TensorId>& ids) {
  Table table(page.style, {"tensor", "shape", "layout", "local shape", "origin"});
  for (const TensorId id : ids) {
    const ModelTensor& tensor = page.program.model.tensors[id];
    const DistAttr& dist = page.program.layout_of(id);
    table.row().cell(tensor.name).cell(cat(tensor.shape));
    table.cell(page.layout_text(id, dist), Tone::kAccent);
    table.cell(cat(local_shape(tensor.shape, dist, page.program.mesh)));
    table.cell(name_of(page.account.provenance.origin(id)), Tone::kFaint);
  }
  table.write(page.out, 0);
}

void render_modules(const GraphPage& page) {
  Table table(page.style, {"module", "sent", "collectives", "compute", "parameters"});
  for (int column = 1; column <= 4; ++column) table.align_right(column);
  for (const ModuleShare& share : shares_by_module(page.program)) {
    table.row().cell(share.path.empty() ? "(no module)" : share.path);
    table.cell(share.bytes == 0 ? "-" : human_bytes(share.bytes), Tone::kChanged);
    table.cell(share.bytes == 0 ? "-" : cat(share.collectives));
    table.cell(share.flops == 0 ? "-" : human_flops(share.flops));
    table.cell(share.parameter_bytes == 0 ? "-" : human_bytes(share.parameter_bytes));
  }
  table.write(page.out, 0);
}

void render_budget(const GraphPage& page, const Budget& budget) {
  const std::string verdict = budget.holds() ? cat(" is within ", human_bytes(budget.limit))
                                             : cat(" is over ", human_bytes(budget.limit), " by ",
                                                   human_bytes(budget.used - budget.limit));
  page.line(cat("--max-", budget.name, ": ", human_bytes(budget.used), verdict, '.',
                budget.counted.empty() ? "" : cat(" That counts ", budget.counted, '.')),
            0, budget.holds() ? Tone::kGood : Tone::kBad);
}

}  // namespace

void render_graph(std::string& out, const Style& style, const GraphAccount& account,
                  const GraphQuestions& questions, const GraphLook& look) {
  GraphPage page(out, style, account, questions, look);
  const std::size_t start = out.size();
  const auto part = [&]() -> GraphPage& {
    if (out.size() > start) out += '\n';
    return page;
  };
  if (questions.program) render_program(part());
  if (questions.by_module) render_modules(part());
  if (questions.why_memory && account.estimate.memory) {
    render_holdings(part(), *account.estimate.memory);
  }
  if (questions.tensors) render_tensor_layouts(part(), *questions.tensors);
  for (const TensorId id : questions.why) render_why_tensor(part(), id);
  for (const OpId op : questions.why_ops) render_why_operator(part(), op);
  const bool is_summary = out.size() == start;
  if (is_summary) render_graph_summary(page);
  render_observed(page);
  if (is_summary) render_constraints(page);
  page.layouts.render_notes(out, style);
  if (!questions.budgets.empty()) out += '\n';
  for (const Budget& budget : questions.budgets) render_budget(page, budget);
}

}  // namespace shardlens
