#include "shardlens/explain/explain.hpp"

#include "shardlens/explain/wording.hpp"

namespace shardlens {
namespace {

/// Compares each tensor's layout with the one that it came with, and words every difference.
class Explainer {
 public:
  Explainer(const Request& request, const Answer& answer, ExplanationListener& listener)
      : request_(request),
        answer_(answer),
        rule_(answer.rule),
        words_(request, answer),
        listener_(listener) {
    constexpr std::size_t kLongSentence = 200;
    text_.reserve(kLongSentence);
  }

  void run() {
    if (rule_.view) {
      trace_view();
    } else {
      trace_factors();
    }
    for (int i = 0; i < rule_.inputs.size(); ++i) {
      if (rule_.inputs[i].present) explain_tensor(Slot::input(i), request_.call.input(i).dist);
    }
    for (int i = 0; i < rule_.outputs.size(); ++i) {
      const Slot slot = Slot::output(i);
      if (const auto given = given_layout(request_, rule_, slot)) {
        explain_tensor(slot, *given);
      } else {
        explain_partials(slot, {});
      }
    }
  }

 private:
  void end_trace_line() {
    listener_.trace(text_);
    text_.clear();
  }

  /// A sentence that starts with the tensor's name, and whose rest `write` appends to `text_`.
  template <typename Write>
  void give_reason(Slot slot, const Write& write) {
    text_ += words_.name(slot);
    write();
    listener_.reason(slot, text_);
    text_.clear();
  }

  void trace_view() {
    const auto write = [&](const View& view, Slot made) {
      const std::string name = words_.name(made);
      for (int dim = 0; dim < view.size(); ++dim) {
        append_all(text_, name, '[', dim, "] = ", view[dim]);
        end_trace_line();
      }
    };
    const Slot source = Slot::input(rule_.view_input);
    if (request_.direction == Direction::kForward) {
      write(*rule_.view, Slot::output(0));
    } else {
      write(invert(*rule_.view, rule_.operand(source).shape()), source);
    }
  }

  void trace_factors() {
    append_notation(text_, rule_, words_.factor_names());
    end_trace_line();
    for (const Grant& grant : answer_.grants) {
      append_all(text_, words_.factor(grant.factor), " takes ", request_.mesh.label(grant.mesh_dim),
                 " from ");
      words_.append_dim(text_, grant.from);
      end_trace_line();
    }
    std::vector<std::string> notes;
    for (FactorId id = 0; id < rule_.factors.size(); ++id) {
      if (!answer_.assignment[id].empty()) words_.add_kernel_notes(notes, id);
    }
    for (const std::string& note : notes) listener_.trace(note);
  }

  void explain_tensor(Slot slot, const DistAttr& given) {
    const DistAttr& found = layout_at(answer_.layouts, slot);
    for (int dim = 0; dim < given.dims_mapping.size(); ++dim) {
      if (given.dims_mapping[dim] != found.dims_mapping[dim]) {
        explain_dim({slot, dim}, given.dims_mapping[dim], found.dims_mapping[dim]);
      }
      if (given.sections != found.sections) explain_sections({slot, dim}, given, found);
    }
    for (const MeshDim mesh_dim : given.partial.dims()) {
      if (found.partial.contains(mesh_dim) && found.partial[mesh_dim] == given.partial[mesh_dim]) {
        continue;
      }
      give_reason(slot, [&] {
        words_.append_partial_dropped(text_, slot, mesh_dim, given.partial[mesh_dim]);
      });
    }
    explain_partials(slot, given.partial);
  }

  void explain_dim(SlotDim at, const MeshDims& given, const MeshDims& found) {
    const Mesh& mesh = request_.mesh;
    MeshDims gained;
    for (const MeshDim mesh_dim : found) {
      if (!given.contains(mesh_dim)) gained.push_back(mesh_dim);
    }
    for (const MeshDim mesh_dim : given) {
      if (found.contains(mesh_dim)) continue;
      give_reason(at.slot, [&] {
        append_all(text_, " dim ", at.dim, " loses ", mesh.label(mesh_dim), ": ");
        words_.append_loss(text_, at, mesh_dim);
        text_ += '.';
      });
    }
    const bool reordered = gained.empty() && given.size() == found.size();
    if (gained.empty() && !reordered) return;
    give_reason(at.slot, [&] {
      append_all(text_, " dim ", at.dim, reordered ? " changes its order to " : " takes ",
                 mesh.label(reordered ? found : gained), ": ");
      words_.append_gain(text_, at, reordered ? found[0] : gained[0]);
      text_ += '.';
    });
  }

  void explain_sections(SlotDim at, const DistAttr& given, const DistAttr& found) {
    for (const MeshDim mesh_dim : given.dims_mapping[at.dim]) {
      const Sections& needed = found.sections[mesh_dim];
      if (!found.dims_mapping[at.dim].contains(mesh_dim) || given.sections[mesh_dim] == needed)
        continue;
      give_reason(at.slot, [&] {
        append_all(text_, " dim ", at.dim, " is split over ", request_.mesh.label(mesh_dim), " in ",
                   needed.plain()
                       ? "one run"
                       : cat(needed.count(), given.sections[mesh_dim].plain() ? "" : " other",
                             " sections"),
                   ": ");
        words_.append_gain(text_, at, mesh_dim);
        text_ += '.';
      });
    }
  }

  /// An input that only keeps what it came with is explained by the output that it makes partial.
  void explain_partials(Slot slot, const PartialStatus& given) {
    const PartialStatus& found = layout_at(answer_.layouts, slot).partial;
    for (const MeshDim mesh_dim : found.dims()) {
      const bool kept = given.contains(mesh_dim) && given[mesh_dim] == found[mesh_dim];
      if (kept && slot.side == Side::kInput) continue;
      give_reason(slot,
                  [&] { words_.append_partial_owed(text_, slot, mesh_dim, found[mesh_dim]); });
    }
  }

  const Request& request_;
  const Answer& answer_;
  const Rule& rule_;
  Wording words_;
  ExplanationListener& listener_;
  /// The line or sentence being worded.
  std::string text_;
};

struct ExplanationKeeper final : ExplanationListener {
  void trace(std::string_view line) override { kept.trace.emplace_back(line); }
  void reason(Slot tensor, std::string_view text) override {
    kept.reasons.push_back({tensor, std::string(text)});
  }

  Explanation kept;
};

}  // namespace

Explanation explain(const Request& request, const Answer& answer) {
  ExplanationKeeper keeper;
  explain(request, answer, keeper);
  return std::move(keeper.kept);
}

void explain(const Request& request, const Answer& answer, ExplanationListener& listener) {
  Explainer(request, answer, listener).run();
}

}  // namespace shardlens
