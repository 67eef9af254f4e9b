#include "shardlens/core/data_layout.hpp"

#include <array>

#include "shardlens/core/error.hpp"

namespace shardlens {
namespace {

constexpr std::array<std::string_view, 10> kDataLayoutNames{
    "UNDEFINED", "NHWC",       "NCHW",       "NCDHW",         "NDHWC",
    "ONEDNN",    "SPARSE_COO", "SPARSE_CSR", "PSTRING_UNION", "STRIDED"};

constexpr std::array<std::pair<std::string_view, DataLayout>, 8> kDataLayoutAliases{{
    {"ANY", DataLayout::kUndefined},
    {"ALL_LAYOUT", DataLayout::kUndefined},
    {"ANYLAYOUT", DataLayout::kUndefined},
    {"UNDEFINED(ANYLAYOUT)", DataLayout::kUndefined},
    {"MKLDNN", DataLayout::kOneDnn},
    {"kMKLDNN", DataLayout::kOneDnn},
    {"MKLDNNLAYOUT", DataLayout::kOneDnn},
    {"ONEDNNLAYOUT", DataLayout::kOneDnn},
}};

}  // namespace

std::string_view name_of(DataLayout layout) {
  return kDataLayoutNames[static_cast<std::size_t>(layout)];
}

DataLayout parse_data_layout(std::string_view name) {
  const std::string_view bare = name.substr(name.rfind('.') + 1);
  for (std::size_t i = 0; i < kDataLayoutNames.size(); ++i) {
    if (equal_ignoring_case(bare, kDataLayoutNames[i])) return static_cast<DataLayout>(i);
  }
  for (const auto& [alias, layout] : kDataLayoutAliases) {
    if (equal_ignoring_case(bare, alias)) return layout;
  }
  refuse(ErrorCode::kInvalidRequest, {}, in_quotes(name), " is not a data layout.",
         did_you_mean(bare, kDataLayoutNames), " The layouts are ", join(kDataLayoutNames), '.');
}

DataLayout data_layout_from_number(std::int64_t number) {
  if (number < -1 || number >= length(kDataLayoutNames)) {
    refuse(ErrorCode::kInvalidRequest, {}, number, " is not a data layout. From 0 on they are ",
           join(kDataLayoutNames), '.');
  }
  return number == -1 ? DataLayout::kUndefined : static_cast<DataLayout>(number);
}

}  // namespace shardlens
