#include "heap.hpp"

#include <cstdint>
#include <cstdlib>

#ifdef __GLIBC__
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>
#endif

namespace shardlens::app {

void expect_large_heap() {
#ifdef __GLIBC__
  constexpr std::size_t kHugePage = 2 << 20;
  constexpr std::size_t kMoreThanIsFree = 256 << 10;
  constexpr int kReserve = 512 << 20;
  constexpr int kUsualPad = 128 << 10;
  constexpr int kLargestBlockInHeap = 16 << 20;
  // NOLINTBEGIN(concurrency-mt-unsafe): no other thread has started.
  mallopt(M_TOP_PAD, kReserve);
  mallopt(M_TRIM_THRESHOLD, 2 * kReserve);
  mallopt(M_MMAP_THRESHOLD, kLargestBlockInHeap);
  char* const old_end = static_cast<char*>(sbrk(0));
  // A block that the heap has no room for makes it grow by the reserve, which costs no memory yet.
  void* volatile const block = std::malloc(kMoreThanIsFree);
  const auto start = reinterpret_cast<std::uintptr_t>(block);
  std::free(block);
  // Under a limit on memory the reserve may have been refused, and must not be asked for again.
  mallopt(M_TOP_PAD, kUsualPad);
  // NOLINTEND(concurrency-mt-unsafe)
  char* const new_end = static_cast<char*>(sbrk(0));
  if (new_end <= old_end) return;
  madvise(old_end, static_cast<std::size_t>(new_end - old_end), MADV_HUGEPAGE);
  // What lies before the first page that can be huge is set aside, untouched.
  const std::size_t gap = kMoreThanIsFree + kHugePage - (start + kMoreThanIsFree) % kHugePage;
  [[maybe_unused]] static void* volatile const kSetAside = std::malloc(gap);
#endif
}

}  // namespace shardlens::app
