#include "shardlens/step/layers.hpp"

#include <algorithm>

#include "shardlens/model/key.hpp"
#include "shardlens/model/repeats.hpp"

namespace shardlens {
namespace {

/// With fewer, two layers could not be split by columns and then by rows and still be alike.
constexpr int kFewestMatricesInLayer = 2;

struct OpRun {
  OpId first = 0;
  OpId last = 0;
};

/// `model.layers.3` of `model.layers.3.mlp`, or nothing if no part of the path is a number.
std::string_view numbered_module(std::string_view path) {
  for (std::size_t begin = 0; begin < path.size();) {
    const std::size_t end = std::min(path.find('.', begin), path.size());
    const std::string_view part = path.substr(begin, end - begin);
    if (!part.empty() && part.find_first_not_of("0123456789") == std::string_view::npos) {
      return path.substr(0, end);
    }
    begin = end + 1;
  }
  return {};
}

int count_matrices(const Model& model, OpRun run) {
  int count = 0;
  for (OpId op = run.first; op < run.last; ++op) {
    for (const TensorId id : model.ops[op].inputs) {
      if (id == kNoTensor || model.tensors[id].role != TensorRole::kParameter) continue;
      count += model.tensors[id].shape.size() > 1 ? 1 : 0;
    }
  }
  return count;
}

std::vector<OpRun> numbered_modules(const Model& model) {
  std::vector<OpRun> runs;
  std::string_view open;
  for (OpId op = 0; op < length(model.ops); ++op) {
    if (model.ops[op].module.empty()) continue;
    const std::string_view module = numbered_module(model.ops[op].module);
    if (!module.empty() && module != open) runs.push_back({op, op});
    if (!module.empty()) runs.back().last = op + 1;
    open = module;
  }
  std::erase_if(runs,
                [&](OpRun run) { return count_matrices(model, run) < kFewestMatricesInLayer; });
  return runs;
}

std::vector<OpRun> repeating_runs(const Model& model) {
  KeyNumbers kinds;
  std::vector<std::uint64_t> marks;
  std::string key;
  for (const ModelOp& op : model.ops) {
    key.clear();
    append_op_key(key, model, op);
    marks.push_back(static_cast<std::uint64_t>(kinds(key)));
  }
  std::vector<OpRun> runs;
  for (const Repeat& repeat : find_repeats(marks)) {
    const int matrices = count_matrices(model, {repeat.first, repeat.first + repeat.length});
    if (matrices == 0) continue;
    const int size = repeat.length * static_cast<int>(ceil_div(kFewestMatricesInLayer, matrices));
    if (repeat.first + 2 * size > repeat.end()) continue;
    for (OpId op = repeat.first; op + size <= repeat.end(); op += size) {
      runs.push_back({op, op + size});
    }
  }
  return runs;
}

}  // namespace

int layer_count(const Model& model) {
  int count = 0;
  for (const ModelOp& op : model.ops) count = std::max(count, op.layer + 1);
  return count;
}

void mark_layers(Model& model) {
  const auto is_parameter = [](const ModelTensor& of) { return of.role == TensorRole::kParameter; };
  if (layer_count(model) > 0 ||
      std::none_of(model.tensors.begin(), model.tensors.end(), is_parameter))
    return;
  std::vector<OpRun> layers = numbered_modules(model);
  if (layers.empty()) layers = repeating_runs(model);
  for (int layer = 0; layer < length(layers); ++layer) {
    for (OpId op = layers[layer].first; op < layers[layer].last; ++op) model.ops[op].layer = layer;
  }
}

}  // namespace shardlens
