#include "shardlens/io/model_import.hpp"

namespace shardlens {

ModelFormat model_format_of(std::string_view bytes) {
  // Protobuf writes fields in order, and an ONNX model's first is its IR version.
  if (bytes.starts_with('\x08')) return ModelFormat::kOnnx;
  const bool is_paddle = bytes.find("\"base_code\"") != std::string_view::npos &&
                         bytes.find("\"regions\"") != std::string_view::npos;
  return is_paddle ? ModelFormat::kPaddle : ModelFormat::kNative;
}

Model import_model(std::string_view, const SizeBindings&, UnfixedSizes) {
  refuse(ErrorCode::kUnsupported, {}, "This build cannot import models.");
}

}  // namespace shardlens
