# Another project that uses the library: installed, or fetched from SHARDLENS_URL.
cmake_minimum_required(VERSION 3.22)
project(consumer CXX)

if(SHARDLENS_URL)
  include(FetchContent)
  FetchContent_Declare(shardlens GIT_REPOSITORY ${SHARDLENS_URL} GIT_TAG ${SHARDLENS_TAG})
  FetchContent_MakeAvailable(shardlens)
else()
  find_package(shardlens 0.1 REQUIRED)
endif()

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE shardlens::shardlens)
