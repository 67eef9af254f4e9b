#pragma once

#include "shardlens/tune/layer_costs.hpp"

namespace shardlens {

/// Solved layers stacked into a plan's pipeline. Each figure is a lower bound on what `graph` would
/// give: it leaves out only what neighbouring layers add to one another.
class LayerStack {
 public:
  LayerStack(const LayerCosts& costs, const Setup& setup, const Machine& machine);

  /// As if no device waited but for the pipeline to fill and to drain.
  [[nodiscard]] double least_seconds(Size virtual_stages) const;
  /// With the schedule played, which is nearer and takes longer.
  [[nodiscard]] double played_seconds(Size virtual_stages) const;
  /// With the room that `fits` asks for.
  [[nodiscard]] Size needed_bytes(Size virtual_stages) const;

 private:
  struct Times {
    double forward = 0;
    double backward = 0;
    double reducing = 0;
    double optimizing = 0;
    /// The gathering of updated parameters, and the compute that it can hide behind.
    double gathering = 0;
    double forward_compute = 0;

    void add(const Times& other);
    [[nodiscard]] Times less(const Times& other) const;
  };
  struct LayerTimes {
    Times own;
    double sending_forward = 0;
    double sending_backward = 0;
  };

  [[nodiscard]] LayerTimes times_of(const LayerCost& layer, const Setup& setup,
                                    const Machine& machine) const;
  [[nodiscard]] PipelineShape pipeline(Size virtual_stages) const;
  [[nodiscard]] Times stage_times(int stage, int stages) const;
  [[nodiscard]] LayerMemory stage_memory(int stage, int stages) const;
  [[nodiscard]] double optimizer_seconds(const Times& device) const;

  std::shared_ptr<const std::vector<int>> kind_of_;
  /// By kind.
  std::vector<LayerTimes> times_;
  std::vector<LayerMemory> memory_;
  /// By layer, and one more: the sum of those before it.
  std::vector<Times> before_;
  int devices_;
  Size micro_batches_;
  double overlap_loss_;
};

}  // namespace shardlens
