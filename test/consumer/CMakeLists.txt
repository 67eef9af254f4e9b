# Another project that uses the library: installed, or fetched from SHARDLENS_URL.
cmake_minimum_required(VERSION 3.22)
project(consumer CXX)

if(SHARDLENS_URL)
  include(FetchContent)
  FetchContent_Declare(shardlens GIT_REPOSITORY ${SHARDLENS_URL} GIT_TAG ${SHARDLENS_TAG})
  FetchContent_MakeAvailable(shardlens)
else()
  # A project that asked for the first release gets any later one.
  find_package(shardlens 0.1 REQUIRED)
endif()

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE shardlens::shardlens)

if(NOT CONSUMER_LINKS_ALL)
  return()
endif()

# Every object of the library, so that none escapes the test for not being needed.
function(link_all_of_shardlens target)
  target_link_options(${target} PRIVATE
                      LINKER:--whole-archive,$<TARGET_FILE:shardlens::shardlens>,--no-whole-archive)
  target_link_libraries(${target} PRIVATE shardlens::shardlens)
endfunction()

# The example again, as a shared object that a program of nothing else loads.
add_library(plugin SHARED main.cpp)
target_link_options(plugin PRIVATE LINKER:--no-undefined,-z,text)
link_all_of_shardlens(plugin)
file(CONFIGURE OUTPUT host.cpp CONTENT "")
add_executable(host ${CMAKE_CURRENT_BINARY_DIR}/host.cpp)
target_link_libraries(host PRIVATE plugin)

find_package(Protobuf REQUIRED)
add_executable(beside_onnx beside_onnx.cpp)
target_compile_definitions(beside_onnx PRIVATE ONNX_ML ONNX_NAMESPACE=onnx)
target_link_libraries(beside_onnx PRIVATE onnx_proto protobuf::libprotobuf)
link_all_of_shardlens(beside_onnx)
