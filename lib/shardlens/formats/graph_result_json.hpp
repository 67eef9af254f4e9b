#pragma once

#include "shardlens/explain/graph/questions.hpp"
#include "shardlens/json/writer.hpp"
#include "shardlens/notation/layout_notation.hpp"

namespace shardlens {

/// The object `totals` of a result.
void write_step_totals(JsonWriter& json, const Totals& totals, const std::optional<StepTime>& time);

/// The result of `graph`, as one object.
void write_graph_result(JsonWriter& json, const GraphAccount& account,
                        const GraphQuestions& questions = {},
                        Notation notation = Notation::kDimsMapping);

/// What `check` compares, as members of the object that is open: the mesh and its roles, the
/// collectives, the unsupported operators, the totals and the warnings, all without their prose.
void write_graph_golden(JsonWriter& json, const GraphAccount& account);

/// The mesh, the collectives with their reasons, and the totals, as one object.
void write_graph_traffic(JsonWriter& json, const GraphAccount& account);

/// The result of `graph --list`, as one object.
void write_model_listing(JsonWriter& json, const Model& model);

}  // namespace shardlens
