find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS shardlens/*.cpp)
add_library(shardlens STATIC ${sources})
add_library(shardlens::shardlens ALIAS shardlens)
shardlens_target(shardlens)
target_include_directories(shardlens PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
target_link_libraries(shardlens PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>
                                        Threads::Threads)
target_precompile_headers(shardlens PRIVATE <algorithm> <array> <functional> <map> <memory>
                          <optional> <span> <string> <unordered_map> <variant> <vector>)
