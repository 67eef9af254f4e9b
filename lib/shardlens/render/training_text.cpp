#include "shardlens/render/training_text.hpp"

#include <algorithm>
#include <span>

#include "shardlens/core/quantity.hpp"
#include "shardlens/explain/graph/holdings.hpp"
#include "shardlens/render/name_text.hpp"
#include "shardlens/render/table.hpp"
#include "shardlens/step/batch.hpp"

namespace shardlens {
namespace {

/// `at lm_head@GRAD`, `in the optimiser`
std::string moment_of_peak(const Program& program, const DevicePeak& peak) {
  const Instruction& instruction = program.instructions[peak.instruction];
  if (instruction.phase == Phase::kOptimizer) return "in the optimiser";
  return cat("at ", program.model.ops[instruction.op].name);
}

/// The devices that get a column: at most `most`, from both ends, and always the fullest.
std::vector<int> devices_to_show(const StepMemory& memory, int most) {
  const int count = length(memory.devices);
  std::vector<int> devices{memory.fullest};
  for (int i = 0; i < count && length(devices) < most; ++i) {
    const int device = i % 2 == 0 ? i / 2 : count - 1 - i / 2;
    if (device != memory.fullest) devices.push_back(device);
  }
  std::sort(devices.begin(), devices.end());
  return devices;
}

Table memory_table(const GraphPage& page, const StepMemory& memory,
                   const std::vector<int>& devices) {
  const Program& program = page.program;
  const bool is_pipeline = memory.devices.size() > 1;
  std::vector<std::string> headings{"memory at the peak"};
  for (const int device : devices) headings.push_back(is_pipeline ? cat("stage ", device) : "");
  Table table(page.style, std::vector<std::string_view>(headings.begin(), headings.end()));
  for (int column = 1; column <= length(devices); ++column) table.align_right(column);
  const auto add_row = [&](std::string_view label, Tone tone, const auto& text_of) {
    table.row().cell(label);
    for (const int device : devices) {
      table.cell(text_of(device),
                 tone == Tone::kStrong && device != memory.fullest ? Tone::kPlain : tone);
    }
  };
  for (std::size_t kind = 0; kind < kMemoryKindLabels.size(); ++kind) {
    add_row(kMemoryKindLabels[kind], Tone::kPlain, [&](int device) {
      const Size bytes = memory.devices[device].by_kind[kind];
      return bytes == 0 ? "-" : human_bytes(bytes);
    });
  }
  add_row("peak", Tone::kStrong,
          [&](int device) { return human_bytes(memory.devices[device].bytes); });
  const std::string moment = moment_of_peak(program, memory.devices[memory.fullest]);
  table.note(is_pipeline ? cat("stage ", memory.fullest, ' ', moment) : moment);
  if (is_pipeline) {
    add_row("layers", Tone::kFaint,
            [&](int device) { return cat(layers_on(program, device).size()); });
    add_row("in flight", Tone::kFaint,
            [&](int device) { return cat(in_flight_at_peak(program, memory.devices[device])); });
  }
  return table;
}

}  // namespace

std::string describe_training(const Program& program) {
  const Model& model = program.model;
  const TrainOptions& options = model.train.value();
  std::vector<std::string> parts{
      cat("batch ", batch_size(model, program.roles) * options.micro_batches)};
  if (const std::optional<Size> sequence = sequence_length(model, program.roles)) {
    append_all(parts.back(), " x ", *sequence, " tokens");
  }
  if (options.micro_batches > 1)
    append_all(parts.back(), " in ", options.micro_batches, " micro-batches");
  parts.push_back(cat(options.shard_optimizer ? "sharded " : "", name_of(options.optimizer)));
  if (options.master) append_all(parts.back(), " on a ", name_of(*options.master), " master");
  if (options.recompute != Recompute::kNone) {
    parts.push_back(cat(name_of(options.recompute), " recomputation"));
  }
  if (options.virtual_stages > 1) parts.push_back(cat(options.virtual_stages, " virtual stages"));
  if (options.fused) parts.emplace_back("fused");
  return join(parts);
}

void render_step_memory(const GraphPage& page, const StepMemory& memory) {
  constexpr int kMostColumns = 6;
  const int count = length(memory.devices);
  int shown = page.questions.in_full ? count : std::min(count, kMostColumns);
  const auto table = [&] { return memory_table(page, memory, devices_to_show(memory, shown)); };
  while (!page.questions.in_full && shown > 1 && page.room_beside(table()) < 0) --shown;
  page.write(table());
  if (shown < count) {
    page.line(cat("and ", counted(count - shown, "more stage"), " (--all lists them)"), 2,
              Tone::kFaint);
  }
}

void render_holdings(const GraphPage& page, const StepMemory& memory) {
  constexpr int kMostRows = 16;
  const DevicePeak& peak = memory.devices[memory.fullest];
  page.line(cat(memory.devices.size() > 1 ? cat("Stage ", memory.fullest) : "A device", " holds ",
                human_bytes(peak.bytes), ' ', moment_of_peak(page.program, peak)),
            0, Tone::kStrong);
  page.out += '\n';
  const std::vector<HeldAtPeak> holdings = holdings_at_peak(page.program, memory);
  const int shown =
      page.questions.in_full ? length(holdings) : std::min(length(holdings), kMostRows);
  const auto table_of_holdings = [&](int longest_name) {
    Table table(page.style, {"tensor", "", "bytes"});
    table.align_right(1).align_right(2).note("kept because");
    for (const HeldAtPeak& held : std::span(holdings).first(shown)) {
      table.row().cell(shortened_name(held.name, longest_name));
      table.cell(held.count > 1 ? cat(held.count, " x ", human_bytes(held.bytes)) : "",
                 Tone::kAccent);
      table.cell(human_bytes(held.total())).note(held.reason);
    }
    return table;
  };
  int longest = 0;
  for (const HeldAtPeak& held : std::span(holdings).first(shown)) {
    longest = std::max(longest, length(held.name));
  }
  page.write(
      table_of_holdings(longest + std::min(0, page.room_beside(table_of_holdings(longest)))));
  if (shown == length(holdings)) return;
  Size rest = 0;
  for (const HeldAtPeak& held : std::span(holdings).subspan(shown)) rest += held.total();
  page.line(cat("and ", length(holdings) - shown, " smaller, ", human_bytes(rest),
                " in all (--all lists them)"),
            2, Tone::kFaint);
}

}  // namespace shardlens
