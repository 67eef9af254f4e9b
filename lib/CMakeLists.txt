find_package(nlohmann_json REQUIRED)
include(${PROJECT_SOURCE_DIR}/cmake/libraries.cmake)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS shardlens/*.cpp)
if(NOT SHARDLENS_WITH_ONNX)
  list(FILTER sources EXCLUDE REGEX /shardlens/import/onnx/)
endif()

file(GLOB schemas CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/schemas/*.json)
file(GLOB assets CONFIGURE_DEPENDS shardlens/render/assets/*)
file(GLOB machines CONFIGURE_DEPENDS shardlens/cost/machines/*.json)
add_custom_command(
  OUTPUT embedded.cpp
  COMMAND ${CMAKE_COMMAND} "-DSCHEMAS=${schemas}" "-DASSETS=${assets}" "-DMACHINES=${machines}"
          -DVERSION=${PROJECT_VERSION} -DOUTPUT=embedded.cpp
          -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  DEPENDS ${schemas} ${assets} ${machines} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  VERBATIM)
set_source_files_properties(embedded.cpp PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # Otherwise nlohmann's lexer makes two calls for each byte that it reads.
  set_source_files_properties(shardlens/json/document.cpp PROPERTIES
                              COMPILE_OPTIONS --param=early-inlining-insns=200)
endif()

add_library(shardlens STATIC ${sources} embedded.cpp)
add_library(shardlens::shardlens ALIAS shardlens)
shardlens_target(shardlens)
shardlens_unite_rooms(shardlens ${CMAKE_CURRENT_SOURCE_DIR}/shardlens)
shardlens_optimise_at_link_time(shardlens)
# So that it can go into a shared object. Without the flag, GCC would then stop inlining.
set_target_properties(shardlens PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_options(shardlens PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-semantic-interposition>)
target_include_directories(shardlens PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
target_link_libraries(shardlens PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>
                                        Iconv::Iconv Threads::Threads shardlens::pugixml
                                        shardlens::utf8proc shardlens::minizip shardlens::z)
shardlens_precompile(shardlens <algorithm> <array> <functional> <map> <memory> <optional>
                     <span> <string> <unordered_map> <variant> <vector>)

if(SHARDLENS_WITH_ONNX)
  target_compile_definitions(shardlens PUBLIC SHARDLENS_WITH_ONNX)
  target_link_libraries(shardlens PRIVATE $<BUILD_INTERFACE:shardlens_onnx_messages>
                                          $<INSTALL_INTERFACE:protobuf::libprotobuf-lite>)
endif()
