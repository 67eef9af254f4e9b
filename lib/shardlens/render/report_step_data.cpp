#include "shardlens/render/report_step_data.hpp"

#include "shardlens/explain/graph/holdings.hpp"
#include "shardlens/explain/graph/memory_curve.hpp"
#include "shardlens/explain/graph/time_text.hpp"
#include "shardlens/render/json_columns.hpp"
#include "shardlens/render/training_text.hpp"

namespace shardlens {
namespace {

/// Of a longer schedule the timeline has each device's first and last passes.
constexpr int kMostPassesDrawn = 8192;
/// A schedule is played in memory, so a still longer one gets no timeline.
constexpr Size kMostPassesPlayed = 1'000'000;

void write_memory_curve(JsonWriter& json, const std::vector<MemoryMoment>& curve) {
  JsonColumns columns(json, "moments", curve);
  columns.add("op", &MemoryMoment::op);
  columns.add("phase", [](const MemoryMoment& moment) { return name_of(moment.phase); });
  for (std::size_t kind = 0; kind < kMemoryKindNames.size(); ++kind) {
    columns.add(kMemoryKindNames[kind],
                [&](const MemoryMoment& moment) { return moment.by_kind[kind]; });
  }
  columns.end();
}

void write_memory_class(JsonWriter& json, MemoryKind kind, std::string_view label) {
  json.begin_object().member("key", kMemoryKindNames[static_cast<std::size_t>(kind)]);
  json.member("label", label).end_object();
}

/// With no training step there is one curve, of the activations.
void write_live_activations(JsonWriter& json, const GraphAccount& account) {
  const std::vector<ModelOp>& ops = account.program.model.ops;
  std::vector<MemoryMoment> curve;
  for (OpId op = 0; op < length(ops); ++op) {
    MemoryMoment& moment = curve.emplace_back(MemoryMoment{op, ops[op].phase});
    moment.by_kind[static_cast<std::size_t>(MemoryKind::kActivations)] =
        account.estimate.live_bytes[op];
  }
  write_memory_class(json.key("classes").begin_array(), MemoryKind::kActivations, "activations");
  json.end_array().member("fullest", 0).key("devices").begin_array();
  write_memory_curve(json.begin_object(), curve);
  json.end_object().end_array();
}

void write_device_peak(JsonWriter& json, const Program& program, const StepMemory& memory,
                       int device) {
  const DevicePeak& peak = memory.devices[device];
  json.key("peak").begin_object().member("bytes", peak.bytes);
  json.member("op", program.instructions[peak.instruction].op);
  json.member("in_flight", in_flight_at_peak(program, peak));
  json.member("layers", layers_on(program, device).size());
  for (std::size_t kind = 0; kind < kMemoryKindNames.size(); ++kind) {
    json.member(kMemoryKindNames[kind], peak.by_kind[kind]);
  }
  const std::vector<HeldAtPeak> holdings = holdings_at_peak(program, memory, device);
  JsonColumns(json, "holdings", holdings)
      .add("name", &HeldAtPeak::name)
      .add("tensor", &HeldAtPeak::tensor)
      .add("key",
           [](const HeldAtPeak& held) {
             return kMemoryKindNames[static_cast<std::size_t>(held.kind)];
           })
      .add("count", &HeldAtPeak::count)
      .add("bytes", &HeldAtPeak::bytes)
      .add("reason", &HeldAtPeak::reason)
      .end();
  json.end_object();
}

void write_memory_by_class(JsonWriter& json, const Program& program, const StepMemory& memory) {
  json.key("classes").begin_array();
  for (std::size_t kind = 0; kind < kMemoryKindLabels.size(); ++kind) {
    write_memory_class(json, static_cast<MemoryKind>(kind), kMemoryKindLabels[kind]);
  }
  json.end_array().member("fullest", memory.fullest).key("devices").begin_array();
  const std::vector<std::vector<MemoryMoment>> curves = memory_curves(program, memory);
  for (int device = 0; device < length(curves); ++device) {
    write_memory_curve(json.begin_object(), curves[device]);
    write_device_peak(json, program, memory, device);
    json.end_object();
  }
  json.end_array();
}

void write_device_passes(JsonWriter& json, std::vector<Timeline::Turn> turns, int most) {
  if (const int left_out = length(turns) - most; left_out > 0) {
    const auto first = turns.begin() + most / 2;
    const auto beyond = first + left_out;
    json.key("left_out").begin_object().member("count", left_out).member("start", first->start);
    json.member("seconds", (beyond - 1)->start + (beyond - 1)->seconds - first->start).end_object();
    turns.erase(first, beyond);
  }
  JsonColumns(json, "passes", turns)
      .add("stage", [](const Timeline::Turn& timed) { return timed.turn.stage; })
      .add("micro_batch", [](const Timeline::Turn& timed) { return timed.turn.micro_batch; })
      .add("backward", [](const Timeline::Turn& timed) { return timed.turn.backward; })
      .add("start", &Timeline::Turn::start)
      .add("seconds", &Timeline::Turn::seconds)
      .end();
}

/// For each stage, what its forward and its backward pass of one micro-batch are made of.
void write_stage_passes(JsonWriter& json, const Workload& workload, const Timeline& timeline) {
  std::vector<std::array<TimeSplit, 2>> stages(workload.pipeline.stages());
  for (int i = 0; i < length(workload.segments); ++i) {
    const Segment& segment = workload.segments[i];
    if (segment.phase == Phase::kOptimizer) continue;
    stages[segment.stage][segment.phase == Phase::kForward ? 0 : 1].add(timeline.segments[i]);
  }
  json.key("stages").begin_array();
  for (const std::array<TimeSplit, 2>& passes : stages) {
    json.begin_array();
    for (const TimeSplit& pass : passes) {
      write_page_time_parts(json.begin_object(), pass, workload.mesh);
      json.end_object();
    }
    json.end_array();
  }
  json.end_array();
}

void write_timeline(JsonWriter& json, const Program& program) {
  const Workload workload = workload_of(program);
  json.member("micro_batches", workload.micro_batches);
  if (workload.micro_batches > kMostPassesPlayed / workload.pipeline.stages()) return;
  Timeline timeline;
  time_step(workload, *program.model.machine, &timeline);
  write_stage_passes(json, workload, timeline);
  const int devices = length(timeline.turns);
  json.key("devices").begin_array();
  for (int device = 0; device < devices; ++device) {
    write_device_passes(json.begin_object(), std::move(timeline.turns[device]),
                        std::max(2, kMostPassesDrawn / devices));
    const Timeline::Ending& ending = timeline.endings[device];
    json.member("reducing_start", ending.start).member("reducing", ending.reducing);
    json.member("optimizing_start", ending.optimizer_start);
    json.member("optimizing", ending.optimizing).end_object();
  }
  json.end_array();
}

void write_report_time(JsonWriter& json, const Program& program, const StepTime& time) {
  const Machine& machine = *program.model.machine;
  json.member("machine", machine.name).member("memory", machine.memory);
  json.member("seconds", time.seconds).member("mfu", time.mfu);
  if (time.tokens_per_second) json.member("tokens_per_second", *time.tokens_per_second);
  json.member("needed_bytes", time.needed_bytes).member("fits", time.fits);
  json.member("limit", limit_of(time.split, program.mesh).name);
  json.member("trust", trust_text(program, time));
  write_page_time_parts(json, time.split, program.mesh);
  write_timeline(json, program);
}

}  // namespace

void write_page_mesh(JsonWriter& json, const Mesh& mesh, const Roles& roles) {
  json.key("mesh").begin_array();
  for (const MeshDim dim : mesh.dims()) {
    json.begin_object();
    json.member("name", mesh.dim_names().empty() ? cat("mesh", dim) : mesh.label(dim));
    json.member("size", mesh.size(dim)).member("roles", roles_text(roles, dim)).end_object();
  }
  json.end_array();
}

void write_page_time_parts(JsonWriter& json, const TimeSplit& split, const Mesh& mesh) {
  constexpr std::array<std::string_view, 5> kUses{"compute", "recompute", "communication", "bubble",
                                                  "optimizer"};
  json.key("parts").begin_array();
  for (const TimePart& part : parts_of(split, mesh)) {
    json.begin_object().member("name", part.name).member("seconds", part.seconds);
    json.member("use", kUses[static_cast<std::size_t>(part.use)]).end_object();
  }
  json.end_array();
}

void write_report_step(JsonWriter& json, const GraphAccount& account) {
  const Program& program = account.program;
  const Estimate& estimate = account.estimate;
  if (program.model.train) json.member("training", describe_training(program));
  json.key("memory").begin_object();
  estimate.memory ? write_memory_by_class(json, program, *estimate.memory)
                  : write_live_activations(json, account);
  json.end_object();
  if (!estimate.time) return;
  write_report_time(json.key("time").begin_object(), program, *estimate.time);
  json.end_object();
}

}  // namespace shardlens
