find_package(Catch2 REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp support/*.cpp)
add_executable(shardlens_tests ${sources})
shardlens_target(shardlens_tests)
shardlens_unite_rooms(shardlens_tests ${CMAKE_CURRENT_SOURCE_DIR})
shardlens_leave_unoptimised(shardlens_tests)
shardlens_use_onnx_messages(shardlens_tests)
target_include_directories(shardlens_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(shardlens_tests PRIVATE SHARDLENS_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(shardlens_tests PRIVATE shardlens::shardlens)
shardlens_precompile(shardlens_tests support/catch.hpp)

if(Catch2_VERSION VERSION_GREATER_EQUAL 3 OR TARGET Catch2::Catch2WithMain)
  target_link_libraries(shardlens_tests PRIVATE Catch2::Catch2WithMain)
else()
  add_library(shardlens_test_main OBJECT catch2_main.cpp)
  shardlens_leave_unoptimised(shardlens_test_main)
  target_link_libraries(shardlens_test_main PUBLIC Catch2::Catch2)
  target_link_libraries(shardlens_tests PRIVATE shardlens_test_main)
endif()

# In two parts, which can run side by side.
add_test(NAME unit/verify COMMAND shardlens_tests "[verify]")
add_test(NAME unit/rest COMMAND shardlens_tests "~[verify]")

if(NOT TARGET shardlens_cli)
  return()
endif()

# The first Python on PATH is often not the one that the system's packages are for.
foreach(python IN ITEMS /usr/bin/python3 python3)
  execute_process(COMMAND ${python} -c "import jsonschema" RESULT_VARIABLE failed ERROR_QUIET)
  if(NOT failed)
    set(SHARDLENS_PYTHON ${python} CACHE STRING "A Python that has jsonschema")
  endif()
endforeach()
if(NOT SHARDLENS_PYTHON)
  message(FATAL_ERROR "The tests need Python's jsonschema (Debian: python3-jsonschema). "
                      "Pass -DSHARDLENS_BUILD_TESTS=OFF to build without them.")
endif()

# Each script runs from the repository's root, and is given the path of the binary.
file(GLOB scripts CONFIGURE_DEPENDS cli/*_test.sh cli/*_test.py)
foreach(script IN LISTS scripts)
  cmake_path(GET script STEM name)
  string(REGEX REPLACE "_test$" "" name ${name})
  set(interpreter bash)
  if(script MATCHES "\\.py$")
    set(interpreter ${SHARDLENS_PYTHON} -B)
  endif()
  add_test(NAME cli/${name} COMMAND ${interpreter} ${script} $<TARGET_FILE:shardlens_cli>
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(cli/${name} PROPERTIES
                       ENVIRONMENT SHARDLENS_WITH_ONNX=$<BOOL:${SHARDLENS_WITH_ONNX}>)
endforeach()
