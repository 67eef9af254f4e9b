#include "shardlens/rule/dim_trans.hpp"

namespace shardlens {
namespace {

/// The dims of one shape that are still to be matched.
struct DimSpan {
  int first = 0;
  int last = 0;

  [[nodiscard]] bool empty() const { return first == last; }
};

/// Cuts a reshape into the smallest groups of dims that hold the same elements on both sides.
class ReshapeMatcher {
 public:
  ReshapeMatcher(const Shape& from, const Shape& to, std::optional<int> inferred, View& view)
      : from_(from), to_(to), inferred_(inferred), view_(view) {}

  void match() {
    while (!in_.empty() && !out_.empty() && match_group(true)) {
    }
    // Only a run-time size or a 0 stops the first pass; what follows it may still line up.
    while (!in_.empty() && !out_.empty() && match_group(false)) {
    }
    describe_group(in_, out_);
  }

 private:
  static void take(DimSpan& span, int count, bool from_front, DimSpan& taken) {
    taken = from_front ? DimSpan{span.first, span.first + count}
                       : DimSpan{span.last - count, span.last};
    (from_front ? span.first : span.last) += from_front ? count : -count;
  }

  bool match_group(bool from_front) {
    const auto nth = [&](DimSpan span, int n) {
      return from_front ? span.first + n : span.last - 1 - n;
    };
    Size have = from_[nth(in_, 0)];
    Size want = to_[nth(out_, 0)];
    int ins = 1;
    int outs = 1;
    if (have == want) {
      // Past a 0 the counts no longer have to agree, so it belongs with whatever is left over.
      if (have == 0) return false;
      const int dim = nth(out_, 0);
      if (have == kDynamic && (dim == inferred_ || dim != nth(in_, 0))) return false;
    } else if (have == 1) {
      outs = 0;
    } else if (want == 1) {
      ins = 0;
    } else {
      while (have != want) {
        if (have <= 0 || want <= 0) return false;
        if (have < want ? in_.first + ins == in_.last : out_.first + outs == out_.last)
          return false;
        if (have < want) {
          have = multiply_sizes(have, from_[nth(in_, ins++)]);
        } else {
          want = multiply_sizes(want, to_[nth(out_, outs++)]);
        }
      }
    }
    DimSpan in_group;
    DimSpan out_group;
    take(in_, ins, from_front, in_group);
    take(out_, outs, from_front, out_group);
    if (ins == 1 && outs == 1) {
      view_[out_group.first].emplace<InputDim>(InputDim{in_group.first});
    } else {
      describe_group(in_group, out_group);
    }
    return true;
  }

  /// Dims of size 1 take no part: they are dropped from the input and stay Singletons.
  void describe_group(DimSpan in, DimSpan out) {
    if (in.empty() || out.empty()) return;
    Axes merged;
    for (int dim = in.first; dim < in.last; ++dim) {
      if (from_[dim] != 1) merged.push_back(dim);
    }
    Shape pieces;
    for (int dim = out.first; dim < out.last; ++dim) {
      if (to_[dim] != 1) pieces.push_back(to_[dim]);
    }
    int piece = 0;
    for (int dim = out.first; dim < out.last && !merged.empty(); ++dim) {
      if (to_[dim] == 1) continue;
      if (pieces.size() == 1 && merged.size() == 1) {
        view_[dim].emplace<InputDim>(InputDim{merged[0]});
      } else if (pieces.size() == 1) {
        view_[dim].emplace<Flatten>().dims = merged;
      } else {
        Split& split = view_[dim].emplace<Split>();
        split.dims = merged;
        split.pieces = pieces;
        split.piece = piece++;
      }
    }
  }

  const Shape& from_;
  const Shape& to_;
  std::optional<int> inferred_;
  View& view_;
  DimSpan in_{0, from_.size()};
  DimSpan out_{0, to_.size()};
};

Shape sizes_at(const Shape& shape, const Axes& dims) {
  Shape sizes;
  for (const int dim : dims) sizes.push_back(shape[dim]);
  return sizes;
}

void append_source(std::string& out, const Axes& dims) {
  if (dims.size() > 1) out += "Flatten(";
  std::string_view separator;
  for (const int dim : dims) {
    append_all(out, separator, "InputDim(", dim, ')');
    separator = ", ";
  }
  if (dims.size() > 1) out += ')';
}

}  // namespace

DimTrans make_flatten(const Axes& dims) {
  if (dims.empty()) return Singleton{};
  if (dims.size() == 1) return InputDim{dims[0]};
  return Flatten{dims};
}

[[gnu::flatten]] void fill_reshape_view(const Shape& from, const Shape& to,
                                        std::optional<int> inferred, View& view) {
  view.resize(to.size());
  ReshapeMatcher(from, to, inferred, view).match();
}

View permutation_view(const Axes& order) {
  View view;
  for (const int dim : order) view.emplace_back(InputDim{dim});
  return view;
}

Shape view_shape(const View& view, const Shape& from) {
  Shape shape;
  for (const DimTrans& trans : view) {
    if (const auto* input = std::get_if<InputDim>(&trans)) {
      shape.push_back(from[input->dim]);
    } else if (const auto* flatten = std::get_if<Flatten>(&trans)) {
      shape.push_back(element_count(sizes_at(from, flatten->dims)));
    } else if (const auto* split = std::get_if<Split>(&trans)) {
      shape.push_back(split->pieces[split->piece]);
    } else {
      shape.push_back(1);
    }
  }
  return shape;
}

View invert(const View& view, const Shape& from) {
  View inverse(from.size());
  const auto undo_group = [&](const Axes& ins, const Axes& outs) {
    for (int piece = 0; piece < ins.size(); ++piece) {
      inverse[ins[piece]] =
          ins.size() == 1 ? make_flatten(outs) : Split{outs, sizes_at(from, ins), piece};
    }
  };
  Axes pieces_so_far;
  for (int dim = 0; dim < view.size(); ++dim) {
    if (const auto* input = std::get_if<InputDim>(&view[dim])) {
      inverse[input->dim] = InputDim{dim};
    } else if (const auto* flatten = std::get_if<Flatten>(&view[dim])) {
      undo_group(flatten->dims, {dim});
    } else if (const auto* split = std::get_if<Split>(&view[dim])) {
      if (split->piece == 0) pieces_so_far.clear();
      pieces_so_far.push_back(dim);
      if (split->piece + 1 == split->pieces.size()) undo_group(split->dims, pieces_so_far);
    }
  }
  return inverse;
}

void append(std::string& out, const DimTrans& trans) {
  if (const auto* input = std::get_if<InputDim>(&trans)) {
    append_source(out, {input->dim});
  } else if (const auto* flatten = std::get_if<Flatten>(&trans)) {
    append_source(out, flatten->dims);
  } else if (const auto* split = std::get_if<Split>(&trans)) {
    out += "Split(";
    append_source(out, split->dims);
    out += ", (";
    append_joined(out, split->pieces);
    append_all(out, "), ", split->piece, ')');
  } else {
    out += "Singleton()";
  }
}

}  // namespace shardlens
