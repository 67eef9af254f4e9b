find_package(nlohmann_json REQUIRED)

add_library(shardlens_fuzz_harness STATIC harness.cpp model_harness.cpp mutator.cpp)
shardlens_target(shardlens_fuzz_harness)
target_link_libraries(shardlens_fuzz_harness PUBLIC shardlens::shardlens
                                             PRIVATE nlohmann_json::nlohmann_json)

file(GLOB sources CONFIGURE_DEPENDS *_fuzz.cpp)
if(NOT SHARDLENS_WITH_ONNX)
  list(FILTER sources EXCLUDE REGEX onnx_fuzz)
endif()

add_test(NAME fuzz/seeds COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/seeds.py seeds)
set_tests_properties(fuzz/seeds PROPERTIES FIXTURES_SETUP fuzz_seeds)

foreach(source IN LISTS sources)
  cmake_path(GET source STEM target)
  string(REGEX REPLACE "_fuzz$" "" name ${target})
  add_executable(${target} ${source})
  shardlens_target(${target})
  shardlens_use_onnx_messages(${target})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/test)
  target_link_options(${target} PRIVATE -fsanitize=fuzzer)
  target_link_libraries(${target} PRIVATE shardlens_fuzz_harness)

  # Only the seeds, so that the result is the same every time.
  add_test(NAME fuzz/${name} COMMAND ${target} -runs=0 seeds/${name})
  set_tests_properties(fuzz/${name} PROPERTIES FIXTURES_REQUIRED fuzz_seeds)
endforeach()
