#pragma once

#include "shardlens/explain/graph/questions.hpp"
#include "shardlens/render/layout_text.hpp"
#include "shardlens/render/table.hpp"

namespace shardlens {

/// How the text of `graph` is to look.
struct GraphLook {
  Notation notation = Notation::kDimsMapping;
  /// The columns to keep within, if there is a window to fit.
  std::optional<int> width;
};

/// What each part of that text writes to and reads from.
struct GraphPage {
  GraphPage(std::string& text, const Style& with, const GraphAccount& on,
            const GraphQuestions& asked, const GraphLook& look)
      : out(text),
        style(with),
        account(on),
        program(on.program),
        questions(asked),
        width(look.width),
        layouts(look.notation) {}

  /// A paragraph, wrapped to the window.
  void line(std::string_view text, int indent = 0, Tone tone = Tone::kPlain) const;
  /// The columns to spare beside a table at the usual indent. Less than 0 if it does not fit.
  [[nodiscard]] int room_beside(const Table& table) const;
  void write(const Table& table) const;
  std::string layout_text(TensorId id, const DistAttr& dist) {
    return layouts.words(program.model.tensors[id].shape, dist, program.mesh);
  }
  std::string layout_text(TensorId id, LayoutId layout) {
    return layout_text(id, program.layouts[layout]);
  }

  std::string& out;
  const Style& style;
  const GraphAccount& account;
  const Program& program;
  const GraphQuestions& questions;
  std::optional<int> width;
  LayoutWriter layouts;
};

}  // namespace shardlens
