#include "shardlens/core/small_vector.hpp"

#include <string>

#include "support/catch.hpp"

namespace shardlens {

TEST_CASE("a small vector keeps its elements when it outgrows its buffer", "[core]") {
  SmallVector<std::string, 2> words{"a string too long to be stored in place"};
  for (int i = 0; i < 5; ++i) words.push_back(words.front());
  words.insert_at(1, "second");
  words.erase_at(0);

  const SmallVector<std::string, 2> copy = words;
  SmallVector<std::string, 2> moved{"overwritten"};
  moved = std::move(words);
  CHECK(moved == copy);
  CHECK(copy.size() == 6);
  CHECK(copy.front() == "second");
  CHECK(copy.back() == "a string too long to be stored in place");
}

TEST_CASE("a small vector of plain values copies between buffer and heap", "[core]") {
  SmallVector<int, 2> large{1, 2, 3, 4};
  SmallVector<int, 2> small{9};
  const SmallVector<int, 2> kept = large;
  large = small;
  small = kept;
  CHECK(large == SmallVector<int, 2>{9});
  CHECK(small.slice(1, 4) == SmallVector<int, 2>{2, 3, 4});
}

}  // namespace shardlens
