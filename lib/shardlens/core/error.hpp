#pragma once

#include <cstdint>
#include <exception>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "shardlens/core/text.hpp"

namespace shardlens {

/// What kind of thing went wrong. Scripts read these by name, so the names never change.
enum class ErrorCode : std::uint8_t {
  kSyntax,          ///< The text is not JSON, or not the notation it should be.
  kInvalidRequest,  ///< A field is missing, unknown or of the wrong type.
  kUnknownOperator,
  kInvalidMesh,
  kInvalidShape,
  kInvalidLayout,
  kInvalidAttribute,
  kInvalidStrategy,  ///< MindSpore's checks refuse the strategy.
  kInvalidModel,     ///< A graph, a model file or its plan does not hold together.
  kLayoutConflict,   ///< Each layout is legal, but the operator refuses them together.
  kUnsupported,
  kLimitExceeded,  ///< Past a documented limit, or past 64 bits.
  kIo,
};

/// `invalid_shape`
std::string_view name_of(ErrorCode code);

/// Where in a request something is: `Path{"inputs", 0, "dims_mapping", 2}`.
using PathStep = std::variant<int, std::string>;
using Path = std::vector<PathStep>;

Path operator/(Path path, PathStep step);

/// A refusal. Its message is whole sentences that name the bad value and what would be accepted.
class Error : public std::exception {
 public:
  Error(ErrorCode code, Path path, std::string message)
      : code_(code), path_(std::move(path)), message_(std::move(message)) {}

  [[nodiscard]] ErrorCode code() const { return code_; }
  [[nodiscard]] const Path& path() const { return path_; }
  [[nodiscard]] const std::string& message() const { return message_; }
  [[nodiscard]] const char* what() const noexcept override { return message_.c_str(); }

  /// The same error, seen from the document that holds the failing part at `outer`.
  [[nodiscard]] Error within(Path outer) const;

 private:
  ErrorCode code_;
  Path path_;
  std::string message_;
};

/// Throws an Error whose message is `cat(parts...)`.
template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void refuse(ErrorCode code, Path path,
                                                   const Parts&... parts) {
  throw Error(code, std::move(path), cat(parts...));
}

}  // namespace shardlens
