#include "shardlens/ops/transfer_layout.hpp"

#include <numeric>

#include "shardlens/rule/lower_view.hpp"

namespace shardlens {
namespace {

enum class ChannelMove : std::uint8_t { kNone, kToFront, kToBack };

DataLayout layout_attribute(const Call& call, std::string_view name) {
  AttributeValue value = *call.find(name);
  try {
    if (const auto* word = std::get_if<std::string>(&value)) return parse_data_layout(*word);
    if (convert_attribute(value, AttributeType::kInteger)) {
      return data_layout_from_number(std::get<std::int64_t>(value));
    }
  } catch (const Error& error) {
    refuse(ErrorCode::kInvalidAttribute, {"attrs", std::string(name)},
           "transfer_layout: ", error.message());
  }
  call.refuse_attribute(name, "it must be a layout's name, such as \"NHWC\", or its number.");
}

ChannelMove onednn_move(const Call& call, DataLayout from, DataLayout to) {
  using enum DataLayout;
  using enum DType;
  const DType dtype = call.input(0).dtype;
  if (!SmallVector<DType, 5>{kFloat32, kBfloat16, kInt8, kUint8, kInt32}.contains(dtype)) {
    refuse(ErrorCode::kUnsupported, {"inputs", 0, "dtype"}, "transfer_layout: ", call.input_name(0),
           " is ", name_of(dtype), ", but oneDNN takes float32, bfloat16, int8, uint8 or int32.");
  }
  const DataLayout plain = to == kOneDnn ? from : to;
  const bool is_known = plain == kNchw || plain == kNhwc || plain == kNcdhw || plain == kNdhwc;
  if (!is_known && (to == kOneDnn || plain != kUndefined)) {
    call.refuse_attribute(to == kOneDnn ? "src_layout" : "dst_layout",
                          "oneDNN converts only from and to NCHW, NHWC, NCDHW and NDHWC.");
  }
  // Paddle leaves the dims of NDHWC alone on the way in, though not on the way out.
  if (to == kOneDnn) return from == kNhwc ? ChannelMove::kToFront : ChannelMove::kNone;
  return to == kNhwc || to == kNdhwc ? ChannelMove::kToBack : ChannelMove::kNone;
}

ChannelMove channel_move(const Call& call, DataLayout from, DataLayout to) {
  using enum DataLayout;
  if (from == to) {
    call.refuse_attribute("dst_layout", "src_layout is ", name_of(from),
                          " too, so there is nothing to transfer. Give two different layouts.");
  }
  const DataLayout tag = call.input(0).data_layout.value_or(from == kUndefined ? kNchw : from);
  if (tag == to) return ChannelMove::kNone;
  if (from == kOneDnn || to == kOneDnn) return onednn_move(call, from, to);
  if (!(tag == kNchw && to == kNhwc) && !(tag == kNhwc && to == kNchw)) {
    call.refuse_attribute("dst_layout", call.input_name(0), " is tagged ", name_of(tag),
                          ", and only NCHW and NHWC convert to each other. Use transpose instead.");
  }
  call.require_rank(0, 4, 4, "use transpose for other ranks");
  return to == kNhwc ? ChannelMove::kToBack : ChannelMove::kToFront;
}

}  // namespace

void describe_transfer_layout(RuleBuilder& rule, const Call& call) {
  const DataLayout to = layout_attribute(call, "dst_layout");
  const ChannelMove move = channel_move(call, layout_attribute(call, "src_layout"), to);
  Axes order(call.rank(0));
  std::iota(order.begin(), order.end(), 0);
  if (move != ChannelMove::kNone && order.size() > 2) {
    int* after_batch = order.begin() + 1;
    std::rotate(after_batch, move == ChannelMove::kToBack ? after_batch + 1 : order.end() - 1,
                order.end());
  }
  lower_view(rule, call.shape(0), permutation_view(order));
  rule.rule().output_layout = to;
}

}  // namespace shardlens
