find_package(CLI11 REQUIRED)
find_package(spdlog REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(shardlens_cli ${sources})
shardlens_target(shardlens_cli)
set_target_properties(shardlens_cli PROPERTIES OUTPUT_NAME shardlens
                                               RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(shardlens_cli PRIVATE shardlens::shardlens CLI11::CLI11)
if(SHARDLENS_STATIC_RUNTIME)
  # Loading these as shared libraries takes longer than answering a question.
  target_link_libraries(shardlens_cli PRIVATE spdlog::spdlog_header_only)
  target_compile_definitions(shardlens_cli PRIVATE FMT_HEADER_ONLY)
  target_link_options(shardlens_cli PRIVATE -static-libstdc++ -static-libgcc LINKER:--as-needed)
else()
  target_link_libraries(shardlens_cli PRIVATE spdlog::spdlog)
endif()
shardlens_optimise_at_link_time(shardlens_cli)
set_target_properties(shardlens_cli PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
shardlens_precompile(shardlens_cli <algorithm> <filesystem> <functional> <map> <memory> <optional>
                     <span> <string> <variant> <vector>)
