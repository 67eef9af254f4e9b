#pragma once

#include "shardlens/estimate/workload.hpp"
#include "shardlens/tune/job.hpp"

namespace shardlens {

/// Some compute of one micro-batch, and the collectives that can hide behind it.
struct LayerPass {
  Phase phase = Phase::kForward;
  /// It is the repeated layer, and not what comes before or after.
  bool is_layer = false;
  /// In its kernels, and in launching them.
  double seconds = 0;
  double launching = 0;
  SmallVector<Segment::Traffic, 4> traffic;
};

/// What a layer allocates on one device, without what it holds on behalf of its neighbours.
struct LayerMemory {
  /// These stay from step to step.
  double parameters = 0;
  double state = 0;
  double gradient_buffers = 0;
  /// With any parameters that stay gathered.
  double inputs = 0;
  /// What waits for the backward pass: of each micro-batch, and once for them all.
  double saved = 0;
  double shared = 0;
  /// Gradients that wait for the optimiser.
  double gradients = 0;
  /// The most of all but the first four, during each pass.
  double forward_peak = 0;
  double backward_peak = 0;
  double optimizer_peak = 0;

  [[nodiscard]] double resident() const { return parameters + state + gradient_buffers + inputs; }
};

/// What goes from one stage to another for a micro-batch.
struct Handover {
  double bytes = 0;
  double tensors = 0;
};

/// The bytes that one device has of some parameters.
struct LayerWeights {
  double stored = 0;
  /// Their copies in another type.
  double cast = 0;
  double gradients = 0;

  [[nodiscard]] double used() const { return cast > 0 && cast < stored ? cast : stored; }
};

struct LayerCost {
  SmallVector<LayerPass, 5> passes;
  LayerMemory memory;
  /// Those of the repeated layer, and of what comes before or after.
  LayerWeights inside;
  LayerWeights outside;
  /// If a stage ends with it: what that stage hands on, and is handed back.
  Handover forward;
  Handover backward;
};

/// A model's layers, each solved once. They can be stacked into any pipeline.
struct LayerCosts {
  std::vector<LayerCost> kinds;
  /// By layer, an index into `kinds`.
  std::shared_ptr<const std::vector<int>> kind_of;
};

/// Which of a program's collectives and allocations are wanted.
enum class LayerPart : std::uint8_t {
  kEverything,
  kActivations,  ///< No collective of a weight, and no peak that a weight is part of.
};

/// Runs the passes of `graph` on the abridged model, as on one device of the pipeline.
LayerCosts solve_layers(const Job& job, const Setup& setup, LayerPart part);

}  // namespace shardlens
