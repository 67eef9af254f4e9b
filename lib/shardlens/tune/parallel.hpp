#pragma once

#include <atomic>
#include <future>
#include <vector>

namespace shardlens {

/// Calls `work(i)` for each `i` below `count`, in no order.
template <typename Work>
void for_each_index(int count, int threads, const Work& work) {
  std::atomic<int> next = 0;
  const auto take_turns = [&] {
    for (int index = next++; index < count; index = next++) work(index);
  };
  std::vector<std::future<void>> others;
  for (int i = 1; i < std::min(threads, count); ++i) {
    others.push_back(std::async(std::launch::async, take_turns));
  }
  take_turns();
  for (std::future<void>& other : others) other.get();
}

}  // namespace shardlens
