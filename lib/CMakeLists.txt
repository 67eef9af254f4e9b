find_package(nlohmann_json REQUIRED)
include(${PROJECT_SOURCE_DIR}/cmake/libraries.cmake)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS shardlens/*.cpp)
list(FILTER sources EXCLUDE REGEX /shardlens/import/onnx/)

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

function(shardlens_library target)
  shardlens_target(${target})
  shardlens_unite_rooms(${target} ${CMAKE_CURRENT_SOURCE_DIR}/shardlens)
  shardlens_optimise_at_link_time(${target})
  # So that it can go into a shared object. Without the flag, GCC would then stop inlining.
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-semantic-interposition>)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
  shardlens_precompile(${target} <algorithm> <array> <functional> <map> <memory> <optional>
                       <span> <string> <unordered_map> <variant> <vector>)
endfunction()

add_library(shardlens STATIC ${sources} embedded.cpp)
add_library(shardlens::shardlens ALIAS shardlens)
shardlens_library(shardlens)
target_link_libraries(shardlens PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>
                                        Iconv::Iconv Threads::Threads shardlens::pugixml
                                        shardlens::utf8proc shardlens::minizip shardlens::z)

# The importer is compiled apart, so that nothing else sees protobuf or depends on the option.
if(SHARDLENS_WITH_ONNX)
  file(GLOB onnx_sources CONFIGURE_DEPENDS shardlens/import/onnx/*.cpp)
  add_library(shardlens_onnx OBJECT ${onnx_sources})
  shardlens_library(shardlens_onnx)
  target_link_libraries(shardlens_onnx PRIVATE shardlens_onnx_messages)
  target_sources(shardlens PRIVATE $<TARGET_OBJECTS:shardlens_onnx>
                                   $<TARGET_OBJECTS:shardlens_onnx_messages>)
  target_link_libraries(shardlens INTERFACE $<BUILD_INTERFACE:${shardlens_protobuf}>
                                            $<INSTALL_INTERFACE:$<LINK_ONLY:protobuf::libprotobuf-lite>>)
  set_source_files_properties(shardlens/import/model_import.cpp PROPERTIES
                              COMPILE_DEFINITIONS SHARDLENS_WITH_ONNX)
endif()
