#include "model_harness.hpp"

#include "harness.hpp"
#include "shardlens/formats/graph_result_json.hpp"
#include "shardlens/formats/time_json.hpp"
#include "shardlens/import/model_import.hpp"
#include "shardlens/render/graph_text.hpp"
#include "shardlens/render/html_report.hpp"
#include "shardlens/render/model_listing_text.hpp"
#include "shardlens/run/planning.hpp"

namespace shardlens::fuzz {
namespace {

void check_both_formats(const std::function<void(Reply&)>& write) {
  for (const Format format : {Format::kText, Format::kJson}) {
    check_printing(format, [&](const Console& console) { print_reply(console, write); });
  }
}

SizeBindings bindings_for(const Model& listed) {
  constexpr Size kRunTimeSize = 32;
  SizeBindings bindings;
  for (const ModelTensor& tensor : listed.tensors) {
    if (tensor.role != TensorRole::kInput) continue;
    Shape shape = tensor.shape;
    std::replace(shape.begin(), shape.end(), kDynamic, kRunTimeSize);
    if (shape != tensor.shape) bindings.shapes[tensor.name] = shape;
  }
  return bindings;
}

void split_inputs(Model& model) {
  model.mesh = Mesh({2});
  for (ModelTensor& tensor : model.tensors) {
    if (tensor.role != TensorRole::kInput || tensor.shape.empty()) continue;
    tensor.pinned = DistAttr::replicated(tensor.shape.size());
    tensor.pinned->dims_mapping[0] = {MeshDim(0)};
  }
}

}  // namespace

void check_model(Model model, bool backward) {
  const GraphAccount account(program_of({std::move(model), {.backward = backward}}));
  GraphQuestions questions;
  questions.by_module = true;
  questions.why_memory = account.program.model.train.has_value();
  questions.why = account.program.model.outputs;
  check_both_formats([&](Reply& reply) {
    reply.is_text() ? render_graph(reply.text, reply.style, account, questions)
                    : write_graph_result(reply.json, account, questions);
  });
  require(!html_report(account, "model").empty(), "there is a report", {});
  if (account.program.model.machine) {
    require(!trace_of(account.program).empty(), "there is a trace", {});
  }
}

void check_import(std::string_view bytes) {
  if (model_format_of(bytes) == nullptr) return;
  allowing_refusal([&] {
    const Model listed = import_model(bytes, {.unfixed = UnfixedSizes::kKeep});
    check_both_formats([&](Reply& reply) {
      reply.is_text() ? render_model_listing(reply.text, reply.style, listed)
                      : write_model_listing(reply.json, listed);
    });
    Model model = import_model(bytes, {bindings_for(listed)});
    split_inputs(model);
    // Laying out is the slow part and has a target of its own, so most inputs stop short of it.
    if (bytes.size() % 4 == 0) check_model(std::move(model), bytes.size() % 8 == 0);
  });
}

}  // namespace shardlens::fuzz
