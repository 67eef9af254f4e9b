#include "options.hpp"

#include <charconv>

#include "shardlens/core/error.hpp"

namespace shardlens::app {

void Options::flag(std::string names, bool& target, std::string help) {
  add({Option::Kind::kSwitch, std::move(names), "", std::move(help),
       [&target](const std::string& /*word*/) { target = true; }});
}

Options::Option& Options::text(std::string names, std::string value_name,
                               std::optional<std::string>& target, std::string help) {
  return add({Option::Kind::kOnce, std::move(names), std::move(value_name), std::move(help),
              [&target](const std::string& word) { target = word; }});
}

Options::Option& Options::texts(std::string names, std::string value_name,
                                std::vector<std::string>& target, std::string help) {
  return add({Option::Kind::kRepeated, std::move(names), std::move(value_name), std::move(help),
              [&target](const std::string& word) { target.push_back(word); }});
}

std::int64_t Options::integer_between(const std::string& word, std::int64_t least,
                                      std::int64_t most) {
  std::int64_t value = 0;
  const auto [end, failure] = std::from_chars(word.data(), word.data() + word.size(), value);
  if (failure != std::errc() || end != word.data() + word.size() || value < least || value > most) {
    const bool bounded = most < std::numeric_limits<std::int64_t>::max();
    refuse(ErrorCode::kInvalidRequest, {}, in_quotes(word), " is not a whole number from ", least,
           bounded ? cat(" to ", most) : " up", '.');
  }
  return value;
}

int Options::position_among(const std::string& word, const std::vector<std::string_view>& words) {
  for (int position = 0; position < length(words); ++position) {
    if (equal_ignoring_case(word, words[position])) return position;
  }
  refuse(ErrorCode::kInvalidRequest, {}, in_quotes(word), " is not one of ", join(words), '.',
         did_you_mean(word, words));
}

std::string Options::alternatives(const std::vector<std::string_view>& words) {
  return join(words, "|");
}

}  // namespace shardlens::app
