#include "shardlens/core/error.hpp"

namespace shardlens {

std::string_view name_of(ErrorCode code) {
  switch (code) {
    case ErrorCode::kSyntax: return "syntax";
    case ErrorCode::kInvalidRequest: return "invalid_request";
    case ErrorCode::kUnknownOperator: return "unknown_operator";
    case ErrorCode::kInvalidMesh: return "invalid_mesh";
    case ErrorCode::kInvalidShape: return "invalid_shape";
    case ErrorCode::kInvalidLayout: return "invalid_layout";
    case ErrorCode::kInvalidAttribute: return "invalid_attribute";
    case ErrorCode::kInvalidStrategy: return "invalid_strategy";
    case ErrorCode::kInvalidModel: return "invalid_model";
    case ErrorCode::kLayoutConflict: return "layout_conflict";
    case ErrorCode::kUnsupported: return "unsupported";
    case ErrorCode::kLimitExceeded: return "limit_exceeded";
    case ErrorCode::kIo: return "io";
  }
  return {};
}

Path operator/(Path path, PathStep step) {
  path.push_back(std::move(step));
  return path;
}

Error Error::within(Path outer) const {
  outer.insert(outer.end(), path_.begin(), path_.end());
  return {code_, std::move(outer), message_};
}

}  // namespace shardlens
