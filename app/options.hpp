#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace shardlens::app {

/// The flags of one subcommand, as plain data. Only command_line.cpp knows CLI11, which is slow to
/// compile. Each function binds a flag to a variable that must outlive the parsing.
///
/// `names` is `--seed` or `-j,--jobs`; one without dashes, such as `MODEL`, is positional.
/// `value_name` stands for the value in the help: `N`, `FILE`.
class Options {
 public:
  struct Option {
    enum class Kind : std::uint8_t { kSwitch, kOnce, kRepeated };

    Kind kind = Kind::kOnce;
    std::string names;
    std::string value_name;
    std::string help;
    /// Called with each value. An Error from it is a usage error.
    std::function<void(const std::string&)> take;
    bool required = false;
  };

  Option& add(Option option) { return options_.emplace_back(std::move(option)); }

  void flag(std::string names, bool& target, std::string help);
  Option& text(std::string names, std::string value_name, std::optional<std::string>& target,
               std::string help);
  /// May be given any number of times.
  Option& texts(std::string names, std::string value_name, std::vector<std::string>& target,
                std::string help);

  /// A whole number from `least` to `most`, for an integer or an optional one.
  template <typename Target>
  void integer(std::string names, Target& target, std::string help, std::int64_t least = 0,
               std::int64_t most = std::numeric_limits<std::int64_t>::max()) {
    add({Option::Kind::kOnce, std::move(names), "N", std::move(help),
         [&target, least, most](const std::string& word) {
           target = static_cast<Target>(integer_between(word, least, most));
         }});
  }

  /// One of some words, in any letter case, for an enum whose values are in the same order.
  template <typename Enum>
  void choice(std::string names, std::vector<std::string_view> words, Enum& target,
              std::string help) {
    std::string value_name = alternatives(words);
    add({Option::Kind::kOnce, std::move(names), std::move(value_name), std::move(help),
         [&target, words = std::move(words)](const std::string& word) {
           target = static_cast<Enum>(position_among(word, words));
         }});
  }

  [[nodiscard]] const std::vector<Option>& all() const { return options_; }

 private:
  static std::int64_t integer_between(const std::string& word, std::int64_t least,
                                      std::int64_t most);
  static int position_among(const std::string& word, const std::vector<std::string_view>& words);
  static std::string alternatives(const std::vector<std::string_view>& words);

  std::vector<Option> options_;
};

}  // namespace shardlens::app
