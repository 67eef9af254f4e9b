find_package(benchmark REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(shardlens_bench ${sources})
shardlens_target(shardlens_bench)
shardlens_optimise_at_link_time(shardlens_bench)
target_link_libraries(shardlens_bench PRIVATE shardlens::shardlens benchmark::benchmark)

# One iteration of each, so that they keep working. Nothing is asked of the times.
add_test(NAME benchmarks COMMAND shardlens_bench --benchmark_min_time=0)
