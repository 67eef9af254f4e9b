#include "shardlens/explain/graph/search_text.hpp"

namespace shardlens {

std::string options_text(const Setup& setup) {
  const TrainOptions& train = setup.train;
  std::vector<std::string> parts{
      train.micro_batches == 1 ? "1 micro-batch" : cat(train.micro_batches, " micro-batches")};
  if (train.virtual_stages > 1) parts.push_back(counted(train.virtual_stages, "virtual stage"));
  if (train.recompute != Recompute::kNone) {
    parts.push_back(cat(name_of(train.recompute), " recomputation"));
  }
  if (setup.devices_in({Role::kSequence}) > 1) parts.emplace_back("sequence parallel");
  if (train.shard_optimizer) parts.emplace_back("sharded optimiser");
  if (!train.regather) parts.emplace_back("no regathering");
  return join(parts);
}

std::string change_text(const JobChange& change) {
  switch (change.kind) {
    case JobChange::Kind::kDevices: return cat("--devices ", change.size);
    case JobChange::Kind::kMachine: return "--machine " + change.machine;
    case JobChange::Kind::kSequence: return cat("--sequence ", change.size);
    case JobChange::Kind::kFused: return R"("fused": true under "train")";
    case JobChange::Kind::kFreeOptions: break;
  }
  return "leaving micro-batches, recomputation and sharding to the search";
}

std::string fixed_text(const TrainOptions& train) {
  const auto type = [](std::optional<DType> dtype) {
    return dtype ? name_of(*dtype) : "the model's type";
  };
  return cat("Not searched: ", train.fused ? "fused" : "unfused", " kernels, and ",
             name_of(train.optimizer),
             train.optimizer == Optimizer::kSgd
                 ? ""
                 : cat(" with its state in ", type(train.master ? train.master : train.stored)),
             R"(. A --plan sets such things under "train".)");
}

}  // namespace shardlens
