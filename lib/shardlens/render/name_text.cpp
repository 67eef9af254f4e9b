#include "shardlens/render/name_text.hpp"

#include <algorithm>
#include <charconv>

#include "shardlens/core/small_vector.hpp"
#include "shardlens/core/text.hpp"

namespace shardlens {
namespace {

constexpr std::string_view kNameDigits = "0123456789";

/// The name, with the number that starts at `begin` taken out.
std::optional<NameRange> numbered_at(std::string_view name, std::size_t begin) {
  const std::string_view digits =
      name.substr(begin, name.find_first_not_of(kNameDigits, begin) - begin);
  int number = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), number);
  if (cat(number) != digits) return std::nullopt;
  return NameRange{std::string(name.substr(0, begin)),
                   std::string(name.substr(begin + digits.size())),
                   {number}};
}

/// A lone name is numbered by the first part of its path that is a number.
NameRange numbered_by_path(std::string_view name) {
  for (std::size_t dot = name.find_first_of("./["); dot != std::string_view::npos;
       dot = name.find_first_of("./[", dot + 1)) {
    const std::optional<NameRange> range = numbered_at(name, dot + 1);
    if (range && (range->after.empty() || range->after.find_first_of("./]@") == 0)) return *range;
  }
  return {std::string(name)};
}

}  // namespace

std::optional<NameRange> NameRange::of(std::string_view first, std::string_view last, int count) {
  if (first == last) return count == 1 ? numbered_by_path(first) : NameRange{std::string(first)};
  const auto same = static_cast<std::size_t>(
      std::mismatch(first.begin(), first.end(), last.begin(), last.end()).first - first.begin());
  const std::size_t begin = first.substr(0, same).find_last_not_of(kNameDigits) + 1;
  std::optional<NameRange> range = numbered_at(first, begin);
  const std::optional<NameRange> end = numbered_at(last, begin);
  if (!range || !end || !range->joins(*end)) return std::nullopt;
  const auto [low, high] = std::minmax({*range->numbers.begin(), *end->numbers.begin()});
  if (high - low != count - 1) return std::nullopt;
  for (int i = 0; i < count; ++i) range->numbers.insert(low + i);
  return range;
}

bool NameRange::joins(const NameRange& other) const {
  return !numbers.empty() && !other.numbers.empty() && before == other.before &&
         after == other.after &&
         std::none_of(other.numbers.begin(), other.numbers.end(),
                      [&](int number) { return numbers.contains(number); });
}

std::string NameRange::text() const {
  constexpr int kMostRuns = 4;
  if (numbers.empty()) return before;
  if (numbers.size() == 1) return cat(before, *numbers.begin(), after);
  std::vector<std::string> runs;
  for (auto at = numbers.begin(); at != numbers.end();) {
    const int low = *at;
    int high = low;
    for (++at; at != numbers.end() && *at - 1 == high; ++at) ++high;
    runs.push_back(low == high ? cat(low) : cat(low, '-', high));
  }
  if (length(runs) > kMostRuns) runs = {runs[0], runs[1], "...", runs.back()};
  const bool is_index = before.ends_with('[') && after.starts_with(']');
  return cat(before, is_index ? "" : "[", join(runs, ","), is_index ? "" : "]", after);
}

std::string shortened_name(std::string_view name, int most) {
  constexpr std::string_view kGap = "...";
  const bool is_ascii =
      std::all_of(name.begin(), name.end(), [](char c) { return c >= ' ' && c <= '~'; });
  if (length(name) <= most || !is_ascii) return std::string(name);
  std::string head;
  const std::size_t open = name.find('[');
  const std::size_t close = name.find(']', open);
  if (close != std::string_view::npos && length(name) - static_cast<int>(open) + 3 > most &&
      static_cast<int>(close - open) < most / 2) {
    head = name.substr(open, close + 1 - open);
  }
  const auto kept = static_cast<std::size_t>(std::max(1, most - length(head) - length(kGap)));
  std::string_view tail = name.substr(name.size() - kept);
  // A whole part, or else a whole word, reads better than the end of one.
  for (const std::string_view marks : {"_", "./"}) {
    const std::size_t mark = name.find_first_of(marks, name.size() - kept - 1);
    if (mark != std::string_view::npos && name.size() - mark > kept / 2)
      tail = name.substr(mark + 1);
  }
  return cat(head, kGap, tail);
}

}  // namespace shardlens
