# The ONNX importer's dependencies.
#
# The message classes are generated in our own namespace for protobuf's lite runtime, which a static
# build links statically. Loading the full runtime would cost every run of the binary
# more time than a question takes, whether or not it reads a model.

find_program(SHARDLENS_PROTOC protoc DOC "The protobuf compiler")
find_path(SHARDLENS_PROTOBUF_INCLUDE google/protobuf/message_lite.h DOC "protobuf's headers")
set(protobuf_names protobuf-lite)
# The archive is not position-independent, so it cannot go into a shared object.
if(SHARDLENS_STATIC_RUNTIME)
  list(PREPEND protobuf_names libprotobuf-lite.a)
endif()
find_library(SHARDLENS_PROTOBUF_LITE NAMES ${protobuf_names} DOC "protobuf's lite runtime")

set(onnx_found OFF)
if(SHARDLENS_PROTOC AND SHARDLENS_PROTOBUF_INCLUDE AND SHARDLENS_PROTOBUF_LITE)
  set(onnx_found ON)
endif()
option(SHARDLENS_WITH_ONNX "Read ONNX models" ${onnx_found})
if(SHARDLENS_WITH_ONNX AND NOT onnx_found)
  message(FATAL_ERROR "SHARDLENS_WITH_ONNX needs protoc and protobuf "
                      "(Debian: protobuf-compiler, libprotobuf-dev).")
endif()

# For a program that links the library and builds ONNX messages itself.
function(shardlens_use_onnx_messages target)
  if(SHARDLENS_WITH_ONNX)
    get_target_property(folders shardlens_onnx_messages INTERFACE_INCLUDE_DIRECTORIES)
    target_include_directories(${target} SYSTEM PRIVATE ${folders})
    target_compile_definitions(${target} PRIVATE SHARDLENS_WITH_ONNX)
  endif()
endfunction()

if(NOT SHARDLENS_WITH_ONNX)
  return()
endif()

set(generated ${PROJECT_BINARY_DIR}/generated)
set(onnx_folder ${PROJECT_SOURCE_DIR}/lib/shardlens/import/onnx)
file(MAKE_DIRECTORY ${generated})
add_custom_command(
  OUTPUT ${generated}/shardlens_onnx.pb.cc ${generated}/shardlens_onnx.pb.h
  COMMAND ${SHARDLENS_PROTOC} --cpp_out=lite:${generated} -I${onnx_folder} shardlens_onnx.proto
  DEPENDS ${onnx_folder}/shardlens_onnx.proto
  VERBATIM)

add_library(shardlens_onnx_messages OBJECT ${generated}/shardlens_onnx.pb.cc)
set_target_properties(shardlens_onnx_messages PROPERTIES UNITY_BUILD OFF POSITION_INDEPENDENT_CODE ON)
target_compile_features(shardlens_onnx_messages PRIVATE cxx_std_20)
target_include_directories(shardlens_onnx_messages SYSTEM
                           PUBLIC ${generated} ${SHARDLENS_PROTOBUF_INCLUDE})
# From version 22 protobuf needs Abseil, and only its own package says which parts.
find_package(Protobuf CONFIG QUIET)
if(Protobuf_FOUND)
  set(shardlens_protobuf protobuf::libprotobuf-lite)
else()
  set(shardlens_protobuf ${SHARDLENS_PROTOBUF_LITE})
endif()
target_link_libraries(shardlens_onnx_messages PUBLIC ${shardlens_protobuf})
