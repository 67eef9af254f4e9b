#include "shardlens/ops/window.hpp"

namespace shardlens {

ImageFormat::ImageFormat(const Call& call, int rank) : rank_(rank) {
  const int format = call.choice(
      "data_format", {"NCHW", "NHWC", "NCDHW", "NDHWC", "NCL", "NLC", "NCW", "NWC", "AnyLayout"});
  channels_last_ = format % 2 == 1;
  // Paddle's kernels take the first pair at any rank, and its Python API passes that on.
  const int named_rank = format < 2 || format == 8 ? rank : format < 4 ? 5 : 3;
  if (named_rank != rank) {
    call.refuse_attribute("data_format", "that names ", named_rank, " dims and ",
                          call.input_name(0), " has ", rank, '.');
  }
}

Dims ImageFormat::arrange(const Dim& batch, const Dim& channels, const Dims& spatial) const {
  Dims dims{batch};
  if (!channels_last_) dims.push_back(channels);
  dims.append(spatial);
  if (channels_last_) dims.push_back(channels);
  return dims;
}

Integers per_spatial_dim(const Call& call, std::string_view name, int spatial_rank) {
  const Integers& values = call.integers(name);
  if ((values.size() != 1 && values.size() != spatial_rank) ||
      *std::min_element(values.begin(), values.end()) < 1) {
    call.refuse_attribute(name, "it must be ", counted(spatial_rank, "positive integer"),
                          ", one per spatial dim.");
  }
  return values.size() == spatial_rank ? values : Integers(spatial_rank, values[0]);
}

Window::Window(const Call& call, int spatial_rank)
    : call_(call),
      padding_(
          static_cast<Padding>(call.choice("padding_algorithm", {"EXPLICIT", "SAME", "VALID"}))),
      strides_(per_spatial_dim(call, "strides", spatial_rank)),
      dilations_(per_spatial_dim(call, "dilations", spatial_rank)) {
  const Integers& paddings = call.integers("paddings");
  const int count = paddings.size();
  if ((count != 1 && count != spatial_rank && count != 2 * spatial_rank) ||
      *std::min_element(paddings.begin(), paddings.end()) < 0) {
    call.refuse_attribute("paddings", "it must be ", spatial_rank, " sizes, or ", 2 * spatial_rank,
                          " for before and after each spatial dim, none negative.");
  }
  padded_.resize(spatial_rank);
  if (padding_ != Padding::kExplicit) return;
  const int per_dim = count / spatial_rank;
  const Size* sides = paddings.data();
  for (Size& padded : padded_) {
    padded = checked_add(sides[0], sides[per_dim == 2 ? 1 : 0]);
    before_.push_back(sides[0]);
    sides += per_dim;
  }
}

Size Window::extent(int i, Size kernel) const {
  if (kernel == 0) call_.refuse_shape(1, "a window must hold at least one element.");
  // Paddle drops the dilation under SAME.
  return checked_add(checked_mul(padding_ == Padding::kSame ? 1 : dilations_[i], kernel - 1), 1);
}

Size Window::output_size(int i, Size input, Size kernel, bool round_up) const {
  if (input == kDynamic || kernel == kDynamic) return kDynamic;
  const Size window = extent(i, kernel);
  if (padding_ == Padding::kSame) return ceil_div(input, strides_[i]);
  const Size room = checked_add(input, padded_[i]) - window;
  // Rounding up keeps one window that overhangs by less than a stride.
  if (round_up && input > 0 && room < 0 && -room < strides_[i]) return 1;
  if (room < 0) {
    call_.refuse_shape(0, "spatial dim ", i, " is ", input + padded_[i],
                       " with its padding, too small for a window of ", window, '.');
  }
  return 1 + (round_up ? ceil_div(room, strides_[i]) : room / strides_[i]);
}

Size Window::transposed_size(int i, Size input, Size kernel) const {
  if (input == kDynamic || kernel == kDynamic) return kDynamic;
  const Size spread = checked_add(checked_mul(input - 1, strides_[i]), extent(i, kernel));
  // Paddle pads as it would for the forward convolution of this same input.
  const Size padded = padding_ == Padding::kSame ? same_padding(i, input, kernel) : padded_[i];
  if (input == 0 || spread <= padded) {
    call_.refuse_shape(0, "the padding leaves nothing of spatial dim ", i, '.');
  }
  return spread - padded;
}

Size Window::same_padding(int i, Size input, Size kernel) const {
  const Size covered = (ceil_div(input, strides_[i]) - 1) * strides_[i];
  return std::max<Size>(checked_add(covered, kernel) - input, 0);
}

Size Window::padding_before(int i, Size input, Size kernel) const {
  if (padding_ == Padding::kSame) return same_padding(i, input, kernel) / 2;
  return padding_ == Padding::kExplicit ? before_[i] : 0;
}

Reach Window::reach(int i, Size input, Size kernel) const {
  if (input == kDynamic || kernel == kDynamic) return {};
  const Size first = -padding_before(i, input, kernel);
  return {strides_[i], first, first + extent(i, kernel) - 1};
}

Reach Window::transposed_reach(int i, Size input, Size kernel) const {
  if (input == kDynamic || kernel == kDynamic) return {};
  const Size last = padding_before(i, input, kernel);
  // The first input is found by rounding up.
  return {1, checked_add(last - extent(i, kernel), strides_[i]), last, strides_[i]};
}

bool Window::tiles(int i, Size input, Size kernel) const {
  return kernel > 0 && kernel <= strides_[i] && input > 0 && padded_[i] == 0 &&
         extent(i, kernel) <= strides_[i] && input % strides_[i] == 0;
}

SpatialDim slide(RuleBuilder& rule, const Window& window, int i, Size size, Size kernel,
                 bool round_up, bool reads_input) {
  const char letter = spatial_letter(i, window.spatial_rank());
  const Size places = window.output_size(i, size, kernel, round_up);
  if (!window.tiles(i, size, kernel) || checked_mul(places, window.stride(i)) != size) {
    const Dim dim = rule.parallel(size, letter);
    return {dim,
            rule.halo(dim, places, window.reach(i, size, kernel), kWindowsOverlap, reads_input)};
  }
  const Dim place = rule.parallel(places, letter);
  rule.factor(place).reason = "each shard must hold whole windows";
  if (window.stride(i) == 1) return {place, place};
  return {rule.merged({place, rule.whole(window.stride(i), kWindowsOverlap)}), place};
}

}  // namespace shardlens
