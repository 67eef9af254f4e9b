#pragma once

#include <string>
#include <vector>

#include "shardlens/core/request.hpp"
#include "shardlens/rule/answer.hpp"
#include "shardlens/rule/given.hpp"
#include "shardlens/rule/notation.hpp"

namespace shardlens {

/// One sentence on why a tensor's layout changed, or why it is partial.
struct Reason {
  Slot tensor;
  std::string text;
};

struct Explanation {
  /// For a view, `out[1] = Flatten(InputDim(0), InputDim(1))` for each dim. For other operators,
  /// the einsum notation and then which tensor gave each factor its mesh dims.
  std::vector<std::string> trace;
  std::vector<Reason> reasons;
};

Explanation explain(const Request& request, const Answer& answer);

/// Hears an explanation as it is worded: the whole trace, and then the reasons. A text lasts only
/// for the call.
class ExplanationListener {
 public:
  virtual ~ExplanationListener() = default;
  virtual void trace(std::string_view line) = 0;
  virtual void reason(Slot tensor, std::string_view text) = 0;
};

void explain(const Request& request, const Answer& answer, ExplanationListener& listener);

}  // namespace shardlens
