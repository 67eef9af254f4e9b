find_package(Catch2 REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp support/*.cpp)
add_executable(shardlens_tests ${sources})
shardlens_target(shardlens_tests)
target_include_directories(shardlens_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(shardlens_tests PRIVATE SHARDLENS_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(shardlens_tests PRIVATE shardlens::shardlens)
target_precompile_headers(shardlens_tests PRIVATE support/catch.hpp)

if(Catch2_VERSION VERSION_GREATER_EQUAL 3 OR TARGET Catch2::Catch2WithMain)
  target_link_libraries(shardlens_tests PRIVATE Catch2::Catch2WithMain)
else()
  add_library(shardlens_test_main OBJECT catch2_main.cpp)
  target_link_libraries(shardlens_test_main PUBLIC Catch2::Catch2)
  target_link_libraries(shardlens_tests PRIVATE shardlens_test_main)
endif()

add_test(NAME unit COMMAND shardlens_tests)
