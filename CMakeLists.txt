cmake_minimum_required(VERSION 3.25)
project(shardlens VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "An inspector for tensor sharding")

option(SHARDLENS_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(SHARDLENS_WERROR "Treat warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(cmake/targets.cmake)
include(cmake/onnx.cmake)

add_subdirectory(lib)
add_subdirectory(app)
if(SHARDLENS_BUILD_TESTS)
  enable_testing()
  add_subdirectory(test)
endif()
