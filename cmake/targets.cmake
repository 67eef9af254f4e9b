# Settings that every target of this project shares.
function(shardlens_target target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF CXX_SCAN_FOR_MODULES OFF)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wshadow
                         -Wno-missing-field-initializers $<$<BOOL:${SHARDLENS_WERROR}>:-Werror>)
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    # When optimising, GCC raises these falsely inside std::variant, std::optional and std::string.
    target_compile_options(${target} PRIVATE -Wno-maybe-uninitialized -Wno-restrict)
    # Later versions raise this falsely for a braced list in one branch of `?:`.
    if(CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
      target_compile_options(${target} PRIVATE -Wno-dangling-pointer)
    endif()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD_CODE_BEFORE_INCLUDE
                        "// NOLINTNEXTLINE(bugprone-suspicious-include)")
endfunction()

# In a unity build, each folder below `root` becomes one translation unit.
function(shardlens_unite_rooms target root)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${root})
    if(source MATCHES "^([a-z0-9_/]+)/")
      string(REPLACE / _ group ${CMAKE_MATCH_1})
      set_source_files_properties(${root}/${source} PROPERTIES UNITY_GROUP ${group})
    endif()
  endforeach()
endfunction()

# A unity build reads each header only a few times, so it gains nothing by precompiling.
function(shardlens_precompile target)
  if(NOT CMAKE_UNITY_BUILD)
    target_precompile_headers(${target} PRIVATE ${ARGN})
  endif()
endfunction()

if(SHARDLENS_LTO AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set(shardlens_uses_lto ON)
else()
  set(shardlens_uses_lto OFF)
endif()

# The library holds machine code beside the compiler's own form, so that a program need not ask
# for link-time optimisation: the tests link in a second, and so can any other compiler.
function(shardlens_optimise_at_link_time target)
  if(shardlens_uses_lto)
    get_target_property(type ${target} TYPE)
    if(type MATCHES LIBRARY)
      target_compile_options(${target} PRIVATE -flto -ffat-lto-objects)
    else()
      target_compile_options(${target} PRIVATE -flto)
      target_link_options(${target} PRIVATE -flto=auto)
    endif()
  endif()
endfunction()

# For a program whose own speed is no matter: it builds several times faster.
function(shardlens_leave_unoptimised target)
  target_compile_options(${target} PRIVATE -O0)
  target_link_options(${target} PRIVATE -fno-lto)
endfunction()
