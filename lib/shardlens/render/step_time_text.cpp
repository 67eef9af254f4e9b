#include "shardlens/render/step_time_text.hpp"

#include <cmath>

#include "shardlens/explain/graph/time_text.hpp"
#include "shardlens/render/table.hpp"

namespace shardlens {

void render_step_time(const GraphPage& page, const StepTime& time) {
  const Machine& machine = *page.program.model.machine;
  const Mesh& mesh = page.program.mesh;
  const std::string heading = "estimated on " + machine.name;
  Table table(page.style, {heading});
  table.align_right(1).align_right(2);
  for (const TimePart& part : parts_of(time.split, mesh)) {
    table.row().cell(part.name).cell(human_seconds(part.seconds));
    if (time.seconds > 0) table.cell(percent_text(part.seconds / time.seconds), Tone::kFaint);
  }
  table.row().cell("step").cell(human_seconds(time.seconds), Tone::kStrong);
  page.out += '\n';
  page.write(table);
  page.out += '\n';
  const std::string tokens = time.tokens_per_second
                                 ? cat(std::llround(*time.tokens_per_second), " tokens a second, ")
                                 : "";
  page.line(cat(tokens, "MFU ", percent_text(time.mfu), ", limited by ",
                limit_of(time.split, mesh).name, '.'));
  page.line(cat(time.fits ? "It fits: " : "It does not fit: ", human_bytes(time.needed_bytes),
                " of ", human_bytes(static_cast<Size>(std::min(machine.memory, 0x1p62))),
                ", with room for the allocator and the communication library."),
            0, time.fits ? Tone::kGood : Tone::kBad);
  page.line(trust_text(page.program, time), 0, Tone::kFaint);
}

void render_machines(std::string& out, const Style& style, const std::vector<Machine>& machines) {
  const auto gigabytes = [](double rate) { return cat(std::llround(rate / 1e9), " GB/s"); };
  Table table(style, {"machine", "float16", "memory", "its bandwidth", "in a node", "between nodes",
                      "checked against"});
  for (int column = 1; column <= 5; ++column) table.align_right(column);
  for (const Machine& machine : machines) {
    table.row().cell(machine.name, Tone::kAccent);
    table.cell(human_flops(machine.flops[static_cast<std::size_t>(Precision::kFloat16)]) + "/s");
    table.cell(human_bytes(static_cast<Size>(std::min(machine.memory, 0x1p62))));
    table.cell(gigabytes(machine.memory_bandwidth)).cell(gigabytes(machine.link_bandwidth));
    table.cell(gigabytes(machine.network_bandwidth));
    table.cell(machine.checked.runs == 0
                   ? "no runs"
                   : cat(counted(machine.checked.runs, "run"), ", median error ",
                         percent_text(machine.checked.median_error)),
               Tone::kFaint);
  }
  table.write(out, 0);
}

}  // namespace shardlens
