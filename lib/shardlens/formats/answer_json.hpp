#pragma once

#include <functional>

#include "shardlens/explain/explain.hpp"
#include "shardlens/json/writer.hpp"

namespace shardlens {

/// Adds members to a tensor's object.
using TensorExtras = std::function<void(Slot)>;

/// The members `inputs` and `outputs` of the object that is open.
void write_operands(JsonWriter& json, const Request& request, const Rule& rule,
                    const Layouts& layouts, const TensorExtras& extras = {});

/// The members `trace` and `reasons`, and `warning` if the answer has one.
void write_explanation(JsonWriter& json, const Request& request, const Answer& answer);

}  // namespace shardlens
