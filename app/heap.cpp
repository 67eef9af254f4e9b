#include "heap.hpp"

#include <cstdlib>

#ifdef __GLIBC__
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>
#endif

namespace shardlens::app {

void expect_large_heap() {
#ifdef __GLIBC__
  constexpr int kReserve = 64 << 20;
  constexpr int kLargestBlockInHeap = 16 << 20;
  // NOLINTBEGIN(concurrency-mt-unsafe): no other thread has started.
  mallopt(M_TOP_PAD, kReserve);
  mallopt(M_MMAP_THRESHOLD, kLargestBlockInHeap);
  // NOLINTEND(concurrency-mt-unsafe)
  char* const old_end = static_cast<char*>(sbrk(0));
  // A block that the heap has no room for makes it grow by the reserve, which costs no memory yet.
  void* volatile block = std::malloc(kLargestBlockInHeap / 2);
  std::free(block);
  char* const new_end = static_cast<char*>(sbrk(0));
  if (new_end > old_end)
    madvise(old_end, static_cast<std::size_t>(new_end - old_end), MADV_HUGEPAGE);
#endif
}

}  // namespace shardlens::app
