#pragma once

#include <functional>

#include "shardlens/core/request.hpp"
#include "shardlens/rule/assignment.hpp"

namespace shardlens {

/// One valid way to run an operator, before it is priced.
struct WayToRun {
  Layouts layouts;
  /// The kernel communicates inside, which no count of bytes here includes.
  bool communicates = false;
};

/// A way's layouts, with the inputs that are passed for their shape left as they came.
WayToRun way_of(const Request& request, const Rule& rule, const Assignment& assignment,
                Layouts layouts);

/// Visits the ways that keep most of the inputs' layouts, and then every way: each mesh dim of
/// more than one device splits a factor, lets a partial input through, or is idle. A way may be
/// visited twice. Returns false if it stopped short, after `limit` tries.
bool for_each_way(const Request& request, const Rule& rule, int limit,
                  const std::function<void(WayToRun)>& visit);

}  // namespace shardlens
