#include "shardlens/run/result_printer.hpp"

#include <utility>

namespace shardlens {

void ResultPrinter::add(std::string_view result) {
  if (result.empty()) return;
  if (console_.format == Format::kJsonl) {
    pending_.append(result) += '\n';
  } else if (console_.format == Format::kText) {
    const bool is_long = result.find('\n') + 1 < result.size();
    if (any_printed_ && (is_long || last_was_long_)) pending_ += '\n';
    pending_ += result;
    last_was_long_ = is_long;
    any_printed_ = true;
  } else if (!is_list_ && held_.empty()) {
    held_ = result;
  } else {
    is_list_ = true;
    if (!held_.empty()) add_array_item(std::exchange(held_, {}));
    add_array_item(result);
  }
}

void ResultPrinter::add_refusal(std::string_view refusal) {
  if (console_.format != Format::kText) {
    add(refusal);
    return;
  }
  if (std::exchange(last_was_long_, false)) pending_ += '\n';
  flush();
  console_.err(refusal);
}

void ResultPrinter::add_array_item(std::string_view item) {
  pending_ += std::exchange(any_printed_, true) ? ",\n  " : "[\n  ";
  for (std::size_t newline = 0; (newline = item.find('\n')) != std::string_view::npos;) {
    pending_.append(item.substr(0, newline)) += "\n  ";
    item.remove_prefix(newline + 1);
  }
  pending_ += item;
}

void ResultPrinter::flush() {
  if (!pending_.empty()) console_.out(pending_);
  pending_.clear();
}

void ResultPrinter::finish() {
  if (!held_.empty()) {
    pending_ = std::exchange(held_, {}) + '\n';
  } else if (console_.format == Format::kJson) {
    pending_ += any_printed_ ? "\n]\n" : "[]\n";
  }
  flush();
}

}  // namespace shardlens
