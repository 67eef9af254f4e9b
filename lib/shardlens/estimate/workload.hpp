#pragma once

#include "shardlens/cost/timing.hpp"
#include "shardlens/model/program.hpp"
#include "shardlens/step/stages.hpp"

namespace shardlens {

/// A layer's part in one pass, or what lies between layers: the compute that its collectives can
/// hide behind.
struct Segment {
  struct Traffic {
    Sending sending;
    /// The plan lets it run beside compute.
    bool overlaps = false;
    /// It waits for the last micro-batch.
    bool once_a_step = false;
  };

  int stage = 0;
  /// Recomputation is part of the backward pass.
  Phase phase = Phase::kForward;
  int layer = kNoLayer;
  /// For one micro-batch; the optimiser's is for the step.
  Work work;
  Work recomputed;
  SmallVector<Traffic, 4> traffic;
};

/// All that the time of a step depends on, but for the machine.
struct Workload {
  Mesh mesh;
  MeshDimSet pipeline_dims;
  PipelineShape pipeline;
  Size micro_batches = 1;
  bool fused = false;
  bool uses_cudnn = false;
  /// In running order.
  std::vector<Segment> segments;
};

Workload workload_of(const Program& program);

/// Whether a collective is of parameters or their gradients, and not of activations.
bool moves_weights(const Program& program, const Collective& collective);

/// Under FSDP, each byte that is sent is also this much memory traffic: the collective reads and
/// writes it, and so does the copy to or from its buffer.
inline constexpr double kFsdpPassesOverMemory = 4;

}  // namespace shardlens
