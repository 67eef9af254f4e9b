#include "shardlens/ops/convolution.hpp"

#include <array>

#include "shardlens/ops/spec.hpp"
#include "shardlens/ops/window.hpp"

namespace shardlens {
namespace {

constexpr const char* kKernelWhole = "each output element needs the whole kernel";

/// The channel dims of a convolution. With groups, only whole groups can go to a device.
struct Channels {
  Dim in;
  Dim out;
  Dim in_per_group;
  Dim out_per_group;
};

Channels make_channels(RuleBuilder& rule, Size groups, Size in_per_group, Size out_per_group) {
  if (groups == 1) {
    const Dim in = rule.summed(in_per_group, 'c');
    const Dim out = rule.parallel(out_per_group, 'm');
    return {in, out, in, out};
  }
  constexpr const char* kGrouped =
      "channels belong to groups, and this rule keeps them all together";
  const Dim group = rule.parallel(groups, 'g');
  rule.prefer_whole(group, kGrouped);
  const Dim in = rule.whole(in_per_group, kGrouped, 'c');
  const Dim out = rule.whole(out_per_group, kGrouped, 'm');
  return {rule.merged({group, in}), rule.merged({group, out}), in, out};
}

/// Checks the ranks, and returns the filter's first dim per group.
Size check_convolution(const Call& call, int rank, Size groups) {
  call.require_rank(0, rank, rank, "batch, channels and the spatial dims");
  call.require_rank(1, rank, rank, "two channel dims and the kernel");
  const Size rows = call.shape(1)[0];
  if (groups < 1 || (rows != kDynamic && rows % groups != 0)) {
    call.refuse_attribute("groups", "it must be positive and divide the filter's dim 0, ", rows,
                          '.');
  }
  return rows == kDynamic ? kDynamic : rows / groups;
}

void check_channel_count(const Call& call, const ImageFormat& format, Size needed) {
  const Size channels = call.shape(0)[format.channel_dim()];
  if (!sizes_agree(channels, needed)) {
    call.refuse_shape(0, "it has ", counted(channels, "channel"), " in dim ", format.channel_dim(),
                      " and the filter ", call.shape(1), " takes ", needed,
                      ". Check data_format and groups.");
  }
}

/// Flattened, as most of its cost is otherwise in calls of functions a few lines long.
[[gnu::flatten, gnu::noinline]] void convolve(RuleBuilder& rule, const Call& call,
                                              int spatial_rank) {
  const Size groups = call.integer("groups");
  const Size out_per_group = check_convolution(call, spatial_rank + 2, groups);
  const Shape& input = call.shape(0);
  const Shape& filter = call.shape(1);
  const ImageFormat format(call, spatial_rank + 2);
  const Window window(call, spatial_rank);
  const Dim batch = rule.parallel(input[0], 'n');
  const Channels channels = make_channels(rule, groups, filter[1], out_per_group);
  check_channel_count(call, format, channels.in.size);

  Dims before;
  Dims after;
  Dims weights{channels.out, channels.in_per_group};
  for (int i = 0; i < spatial_rank; ++i) {
    const Size size = input[format.spatial_dim(i)];
    const SpatialDim dim = slide(rule, window, i, size, filter[i + 2]);
    before.push_back(dim.input);
    after.push_back(dim.output);
    weights.push_back(rule.whole(filter[i + 2], kKernelWhole, "trs"[3 - spatial_rank + i]));
  }
  rule.input(0, format.arrange(batch, channels.in, before));
  rule.input(1, weights);
  rule.output(format.arrange(batch, channels.out, after), product_dtype(call, 0, 2));
  rule.linear(0, 1);
  rule.linear(1, 2);
  rule.computes(Arithmetic::kConvolution);
}

template <int SpatialRank>
void convolution(RuleBuilder& rule, const Call& call) {
  convolve(rule, call, SpatialRank);
}

Size transposed_output_size(const Call& call, const Window& window, int i, Size least) {
  for (const std::string_view name : {"output_size", "output_padding"}) {
    const Integers& values = call.integers(name);
    if (values.empty()) continue;
    if (values.size() != call.rank(0) - 2) {
      call.refuse_attribute(name, "it must be empty, or have one value per spatial dim.");
    }
    if (values[i] < 0) call.refuse_attribute(name, "no value may be negative.");
    if (name == "output_padding") return add_sizes(least, values[i]);
    if (least != kDynamic && (values[i] < least || values[i] - least >= window.stride(i))) {
      call.refuse_attribute(name, "spatial dim ", i, " must be at least ", least,
                            " and less than a stride more.");
    }
    return values[i];
  }
  return least;
}

template <int SpatialRank>
void transposed_convolution(RuleBuilder& rule, const Call& call) {
  const Size groups = call.integer("groups");
  const Size in_per_group = check_convolution(call, SpatialRank + 2, groups);
  const Shape& input = call.shape(0);
  const Shape& filter = call.shape(1);
  const ImageFormat format(call, SpatialRank + 2);
  const Window window(call, SpatialRank);
  const Dim batch = rule.parallel(input[0], 'n');
  const Channels channels = make_channels(rule, groups, in_per_group, filter[1]);
  check_channel_count(call, format, channels.in.size);

  Dims before;
  Dims after;
  Dims weights{channels.in, channels.out_per_group};
  for (int i = 0; i < SpatialRank; ++i) {
    const Size size = input[format.spatial_dim(i)];
    const Size least = window.transposed_size(i, size, filter[i + 2]);
    before.push_back(rule.parallel(size, spatial_letter(i, SpatialRank)));
    after.push_back(rule.halo(before.back(), transposed_output_size(call, window, i, least),
                              window.transposed_reach(i, size, filter[i + 2]), kWindowsOverlap,
                              true));
    weights.push_back(rule.whole(filter[i + 2], kKernelWhole, "trs"[3 - SpatialRank + i]));
  }
  rule.input(0, format.arrange(batch, channels.in, before));
  rule.input(1, weights);
  rule.output(format.arrange(batch, channels.out, after), product_dtype(call, 0, 2));
  rule.linear(0, 1);
  rule.linear(1, 2);
  rule.computes(Arithmetic::kTransposedConvolution);
}

/// Adds input 2 to each output channel.
void add_channel_bias(RuleBuilder& rule, const Call& call) {
  rule.input(2, {rule.rule().outputs[0].dims[ImageFormat(call, call.rank(0)).channel_dim()]});
  rule.addend(2);
  rule.rule().linear.clear();
}

void biased_convolution(RuleBuilder& rule, const Call& call) {
  call.require_rank(0, 3, 5, "batch, channels and the spatial dims");
  constexpr std::array kByRank{convolution<1>, convolution<2>, convolution<3>};
  kByRank.at(call.rank(0) - 3)(rule, call);
  add_channel_bias(rule, call);
}

void biased_transposed_convolution(RuleBuilder& rule, const Call& call) {
  call.require_rank(0, 4, 5, "batch, channels and the spatial dims");
  (call.rank(0) == 4 ? transposed_convolution<2> : transposed_convolution<3>)(rule, call);
  add_channel_bias(rule, call);
}

void check_ungrouped_channels(const Request& request) {
  const DimsMapping& input = request.call.input(0).dist.dims_mapping;
  // Most requests split no channels, in either format.
  if (input[1].empty() && input.back().empty() &&
      request.call.input(1).dist.dims_mapping[1].empty())
    return;
  if (request.call.integer("groups") == 1) check_channels_split_alike(request);
}

// Short lists stand for every spatial dim, so one set of defaults serves all ranks.
constexpr std::string_view kConvolutionAttributes =
    "strides=[1], paddings=[0], padding_algorithm=EXPLICIT, dilations=[1], groups=1, "
    "data_format=NCHW";
constexpr std::string_view kTransposedAttributes =
    "strides=[1], paddings=[0], output_padding=[], output_size=[], padding_algorithm=EXPLICIT, "
    "groups=1, dilations=[1], data_format=NCHW";
constexpr std::string_view kConvolutionGradient =
    "input, filter, out_grad -> input_grad, filter_grad";
constexpr std::string_view kTransposedGradient = "x, filter, out_grad -> x_grad, filter_grad";

constexpr OperatorSpec kConvolutions[] = {
    {.names = "conv1d",
     .tensors = "input:number, filter:number -> out",
     .attributes = kConvolutionAttributes,
     .describe = convolution<1>,
     .examples = "[a,b,4] [c,b,3] paddings=[1] | [a,2b,2c] [2c,b,2] groups=2 strides=[2] | "
                 "[a,c,b] [d,b,1] data_format=NLC",
     .gradient = kConvolutionGradient,
     .check_layouts = check_ungrouped_channels},
    {.names = "conv2d",
     .tensors = "input:number, filter:number -> out",
     .attributes = kConvolutionAttributes,
     .describe = convolution<2>,
     .examples = "[a,b,4,3] [c,b,3,2] | [a,2,2d,2b] [2c,b,1,2] groups=2 strides=[1,2] "
                 "data_format=NHWC | [a,b,d,3] [c,b,2,2] padding_algorithm=SAME | "
                 "[1,2,3a,2b] [2,2,3,2] strides=[2,1] paddings=[2,1,0,1] dilations=[1,2]",
     .gradient = kConvolutionGradient,
     .check_layouts = check_ungrouped_channels},
    {.names = "conv3d",
     .tensors = "input:number, filter:number -> out",
     .attributes = "strides=[1,1,1], paddings=[0,0,0], padding_algorithm=EXPLICIT, groups=1, "
                   "dilations=[1,1,1], data_format=NCDHW",
     .describe = convolution<3>,
     .examples = "[a,b,3,2,2] [c,b,2,2,1] | [a,2,2,d,2b] [2c,b,1,2,1] groups=2 data_format=NDHWC",
     .gradient = kConvolutionGradient,
     .check_layouts = check_ungrouped_channels},
    {.names = "depthwise_conv2d",
     .tensors = "input:number, filter:number -> out",
     .attributes = kConvolutionAttributes,
     .describe = convolution<2>,
     .examples = "[a,b,3,3] [2b,1,2,2] groups=b | [a,3,2,b] [b,1,2,2] groups=b data_format=NHWC",
     .gradient = kConvolutionGradient},
    {.names = "biased_conv",
     .tensors = "input:number, filter:number, bias:number -> out",
     .attributes = kConvolutionAttributes,
     .describe = biased_convolution,
     .examples = "[a,b,4] [c,b,3] [c] paddings=[1] | [a,2b,2,3] [2c,b,1,2] [2c] groups=2",
     .gradient = "input, filter, bias:shape, out_grad -> input_grad, filter_grad, bias_grad"},
    {.names = "biased_conv_transpose",
     .tensors = "x:number, filter:number, bias:number -> out",
     .attributes = kTransposedAttributes,
     .describe = biased_transposed_convolution,
     .examples = "[a,b,2,2] [b,c,2,1] [c] strides=[2,1]",
     .gradient = "x, filter, bias:shape, out_grad -> x_grad, filter_grad, bias_grad"},
    {.names = "conv2d_transpose=depthwise_conv2d_transpose",
     .tensors = "x:number, filter:number -> out",
     .attributes = kTransposedAttributes,
     .describe = transposed_convolution<2>,
     .examples = "[a,b,2,2] [b,c,2,2] strides=[2,2] | "
                 "[a,2,d,2b] [2b,c,2,1] groups=2 data_format=NHWC | "
                 "[1,2,2a,2b] [2,2,3,2] strides=[2,3] paddings=[1,0] output_padding=[1,0]",
     .gradient = kTransposedGradient},
    {.names = "conv3d_transpose",
     .tensors = "x:number, filter:number -> out",
     .attributes = kTransposedAttributes,
     .describe = transposed_convolution<3>,
     .examples = "[a,b,2,2,1] [b,c,2,1,2] | [a,2b,1,2,d] [2b,c,2,1,1] groups=2",
     .gradient = kTransposedGradient},
};

}  // namespace

void check_channels_split_alike(const Request& request) {
  const Call& call = request.call;
  const int channel_dim = ImageFormat(call, call.rank(0)).channel_dim();
  const MeshDims& of_input = call.input(0).dist.dims_mapping[channel_dim];
  const MeshDims& of_filter = call.input(1).dist.dims_mapping[1];
  if (of_input == of_filter) return;
  refuse(ErrorCode::kLayoutConflict, {"inputs", 1, "dims_mapping", 1}, call.op(),
         ": the input channels are split over ", request.mesh.label(of_input), " in ",
         call.input_name(0), " dim ", channel_dim, " but over ", request.mesh.label(of_filter),
         " in ", call.input_name(1), " dim 1. Give both dims the same entry in dims_mapping: ",
         of_input.empty() ? of_filter : of_input, " for a partial sum, or -1.");
}

std::span<const OperatorSpec> convolution_operators() { return kConvolutions; }

}  // namespace shardlens
