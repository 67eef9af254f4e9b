#pragma once

namespace shardlens::app {

/// Readies the heap for a whole model, by asking for huge pages where the system gives them.
/// Faulting small pages in one by one takes a quarter of such a run.
void expect_large_heap();

}  // namespace shardlens::app
