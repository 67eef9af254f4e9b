#pragma once

#include "shardlens/run/console.hpp"

namespace shardlens {

/// Puts the results of a batch one after another. In text a blank line parts those of several
/// lines, and errors go to `err`. In JSON they make an array, unless there is just one that came
/// from no list.
class ResultPrinter {
 public:
  explicit ResultPrinter(const Console& console) : console_(console) {}

  /// Makes even a single JSON result an array.
  void expect_list() { is_list_ = true; }
  /// What a Reply wrote. An empty result is left out.
  void add(std::string_view result);
  /// What `append_refusal` wrote.
  void add_refusal(std::string_view refusal);
  /// Hands on all that can be printed so far.
  void flush();
  void finish();

 private:
  void add_array_item(std::string_view item);

  const Console& console_;
  std::string pending_;
  /// A first JSON result, until it is known whether others follow.
  std::string held_;
  bool is_list_ = false;
  bool any_printed_ = false;
  bool last_was_long_ = false;
};

}  // namespace shardlens
