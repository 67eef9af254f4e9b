# The ONNX importer's dependencies.
#
# The message classes are generated from onnx.proto for protobuf's lite runtime, which is linked
# statically where there is an archive. Loading libonnx_proto and the full runtime would cost every
# run of the binary more time than a question takes, whether or not it reads a model.

find_file(SHARDLENS_ONNX_PROTO onnx/onnx.proto DOC "ONNX's message definitions")
find_program(SHARDLENS_PROTOC protoc DOC "The protobuf compiler")
find_path(SHARDLENS_PROTOBUF_INCLUDE google/protobuf/message_lite.h DOC "protobuf's headers")
find_library(SHARDLENS_PROTOBUF_LITE NAMES libprotobuf-lite.a protobuf-lite
             DOC "protobuf's lite runtime")

set(onnx_found OFF)
if(SHARDLENS_ONNX_PROTO AND SHARDLENS_PROTOC AND SHARDLENS_PROTOBUF_INCLUDE
   AND SHARDLENS_PROTOBUF_LITE)
  set(onnx_found ON)
endif()
option(SHARDLENS_WITH_ONNX "Read ONNX models" ${onnx_found})
if(SHARDLENS_WITH_ONNX AND NOT onnx_found)
  message(FATAL_ERROR "SHARDLENS_WITH_ONNX needs onnx.proto, protoc and protobuf "
                      "(Debian: libonnx-dev, protobuf-compiler, libprotobuf-dev).")
endif()

# For a program that links the library and builds ONNX messages itself.
function(shardlens_use_onnx_messages target)
  if(SHARDLENS_WITH_ONNX)
    get_target_property(folders shardlens_onnx_messages INTERFACE_INCLUDE_DIRECTORIES)
    target_include_directories(${target} SYSTEM PRIVATE ${folders})
  endif()
endfunction()

if(NOT SHARDLENS_WITH_ONNX)
  return()
endif()

set(generated ${PROJECT_BINARY_DIR}/generated)
cmake_path(GET SHARDLENS_ONNX_PROTO PARENT_PATH onnx_folder)
cmake_path(GET onnx_folder PARENT_PATH onnx_root)
file(MAKE_DIRECTORY ${generated})
add_custom_command(
  OUTPUT ${generated}/onnx/onnx.pb.cc ${generated}/onnx/onnx.pb.h
  COMMAND ${SHARDLENS_PROTOC} --cpp_out=lite:${generated} -I${onnx_root} ${SHARDLENS_ONNX_PROTO}
  DEPENDS ${SHARDLENS_ONNX_PROTO}
  VERBATIM)

add_library(shardlens_onnx_messages OBJECT ${generated}/onnx/onnx.pb.cc)
set_target_properties(shardlens_onnx_messages PROPERTIES UNITY_BUILD OFF)
target_compile_features(shardlens_onnx_messages PRIVATE cxx_std_20)
target_include_directories(shardlens_onnx_messages SYSTEM
                           PUBLIC ${generated} ${SHARDLENS_PROTOBUF_INCLUDE})
target_link_libraries(shardlens_onnx_messages PUBLIC ${SHARDLENS_PROTOBUF_LITE})
