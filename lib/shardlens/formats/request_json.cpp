#include "shardlens/formats/request_json.hpp"

#include "shardlens/formats/core_json.hpp"
#include "shardlens/formats/device_matrix_json.hpp"
#include "shardlens/formats/layout_json.hpp"
#include "shardlens/import/pt2/single.hpp"
#include "shardlens/ops/registry.hpp"

namespace shardlens {
namespace {

/// The last three are there so that a result's tensor can be fed back in.
void allow_tensor_keys(JsonValue tensor) {
  if (!tensor.is_object()) {
    tensor.refuse_type(R"(a tensor, such as {"shape": [8, 4], "dims_mapping": [0, -1]})");
  }
  tensor.allow_keys({"shape", "dims_mapping", "partial_status", "name", "dtype", "layout",
                     "sections", "placements", "spec", "tensor_map", "local_shape", "reshard",
                     "inexpressible"});
}

JsonValue::Children listed_tensors(JsonValue list) {
  if (list.items().size() > limits::kOperands) {
    list.refuse(ErrorCode::kLimitExceeded, list.label(), " has ", list.items().size(),
                " tensors; the limit is ", limits::kOperands, '.');
  }
  return list.items();
}

void fill_tensor(JsonValue value, const Mesh& mesh, Notes& notes, Tensor& tensor) {
  allow_tensor_keys(value);
  tensor.shape = read_shape(value.at("shape"));
  PastedLayout layout = read_layout(value, tensor.shape, mesh);
  tensor.dist = std::move(layout.dist);
  if (!layout.note.empty()) notes.push_back(std::move(layout.note));
  if (const auto name = value.find("name")) tensor.name = name->text();
  if (const auto dtype = value.find("dtype")) {
    tensor.dtype = dtype->parsed(parse_dtype);
    tensor.dtype_is_stated = true;
  }
  if (const auto tag = value.find("layout")) tensor.data_layout = read_data_layout(*tag);
}

Tensors read_inputs(JsonValue list, const Mesh& mesh, Notes& notes) {
  Tensors inputs;
  inputs.reserve(listed_tensors(list).size());
  for (const JsonValue value : list.items()) {
    if (value.is_null()) {
      inputs.emplace_back();
    } else {
      fill_tensor(value, mesh, notes, *inputs.emplace_back(std::in_place));
    }
  }
  return inputs;
}

/// Most notations do not show a rank, and an output's shape may be left out.
bool waits_for_shape(JsonValue tensor, const Mesh& mesh) {
  return !tensor.is_null() &&
         (layout_needs_shape(tensor) || (mesh.is_refined() && has_layout(tensor)));
}

void take_layout(JsonValue tensor, const Shape& shape, const Mesh& mesh, GivenOutput& output) {
  DistAttr dist = read_layout(tensor, shape, mesh).dist;
  output.dims_mapping = std::move(dist.dims_mapping);
  output.partial = dist.partial;
  output.sections = std::move(dist.sections);
}

void read_waiting_outputs(JsonValue list, Request& request) {
  std::optional<Rule> rule;
  std::vector<GivenOutput> outputs;
  int index = 0;
  for (const JsonValue value : list.items()) {
    if (waits_for_shape(value, request.mesh)) {
      if (!rule) {
        rule = describe(request.call);
        outputs = request.call.given_outputs();
      }
      if (index < rule->outputs.size() && rule->outputs[index].present) {
        take_layout(value, rule->outputs[index].shape(), request.mesh, outputs[index]);
      } else {
        // So that it is refused as a layout for an output that is not there.
        outputs[index].dims_mapping.emplace();
      }
    }
    ++index;
  }
  if (rule) request.call.set_given_outputs(std::move(outputs));
}

GivenOutput read_given_output(JsonValue value, const Mesh& mesh) {
  GivenOutput output;
  if (value.is_null()) return output;
  allow_tensor_keys(value);
  if (const auto shape = value.find("shape")) output.shape = read_shape(*shape);
  if (const auto name = value.find("name")) output.name = name->text();
  if (const auto dtype = value.find("dtype")) output.dtype = dtype->parsed(parse_dtype);
  if (waits_for_shape(value, mesh)) return output;
  if (const auto mapping = value.find("dims_mapping")) {
    output.dims_mapping = read_dims_mapping(*mapping, mesh);
  }
  if (const auto partial = value.find("partial_status")) {
    output.partial = read_partial_status(*partial, mesh);
  }
  return output;
}

Direction read_direction(JsonValue document) {
  const auto value = document.find("direction");
  if (!value || equal_ignoring_case(value->text(), "forward")) return Direction::kForward;
  if (equal_ignoring_case(value->text(), "reverse")) return Direction::kReverse;
  value->refuse_type(R"("forward" or "reverse"; a gradient is an operator of its own, such as )"
                     R"("matmul_grad")");
}

const Operator& read_operator(JsonValue value) {
  if (const Operator* op = find_operator(value.text())) return *op;
  try {
    return operator_named(value.text());
  } catch (const Error& error) {
    value.refuse(error.code(), error.message());
  }
}

void check_request_keys(JsonValue document) {
  if (!document.is_object()) document.refuse_type("a request: an object with mesh, op and inputs");
  document.allow_keys({"name", "mesh", "op", "inputs", "attrs", "direction", "outputs", "expect",
                       "claim", "devices", "strategy", "note", "meta", "$schema"});
  if (const auto name = document.find("name"); name && !name->is_text()) name->refuse_type("text");
}

Claim::Tensor read_claimed_tensor(JsonValue value, const std::optional<Shape>& shape,
                                  const Mesh& mesh, Claim& claim) {
  try {
    GivenOutput given = read_given_output(value, mesh);
    if (shape && waits_for_shape(value, mesh)) {
      take_layout(value, given.shape.value_or(*shape), mesh, given);
    }
    return {std::move(given.shape), std::move(given.dims_mapping), given.partial, given.sections};
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kInvalidLayout) throw;
    if (!claim.fault) claim.fault = cat(error.message(), " (", json_pointer(error.path()), ')');
    return {};
  }
}

Claim read_claimed_lists(std::optional<JsonValue> input_list, std::optional<JsonValue> output_list,
                         const Request& request) {
  const Rule rule = describe(request.call);
  Claim claim;
  for (const bool inputs : {true, false}) {
    const auto list = inputs ? input_list : output_list;
    if (!list) continue;
    for (const JsonValue tensor : listed_tensors(*list)) {
      auto& side = inputs ? claim.inputs : claim.outputs;
      const Slot slot{inputs ? Side::kInput : Side::kOutput, length(side)};
      auto& claimed = side.emplace_back();
      if (tensor.is_null()) continue;
      const bool exists = slot.index < (inputs ? rule.inputs.size() : rule.outputs.size());
      const auto shape = exists ? std::optional(rule.operand(slot).shape()) : std::nullopt;
      claimed = read_claimed_tensor(tensor, shape, request.mesh, claim);
    }
  }
  return claim;
}

void write_request_input(JsonWriter& json, const Tensor& tensor, const Mesh& mesh) {
  json.begin_inline_object();
  write_name(json, tensor.name);
  json.key("shape").array(tensor.shape);
  if (tensor.dtype != DType::kFloat32) json.member("dtype", name_of(tensor.dtype));
  if (tensor.data_layout) json.member("layout", name_of(*tensor.data_layout));
  if (!tensor.dist.split_dims().empty()) {
    write_dims_mapping(json.key("dims_mapping"), tensor.dist.dims_mapping);
  }
  if (!tensor.dist.partial.empty()) {
    write_partial_status(json.key("partial_status"), tensor.dist.partial);
  }
  write_sections(json, tensor.shape, tensor.dist, mesh);
  json.end_object();
}

void write_given_output(JsonWriter& json, const GivenOutput& output, const Mesh& mesh) {
  json.begin_inline_object();
  write_name(json, output.name);
  if (output.shape) json.key("shape").array(*output.shape);
  if (output.dtype) json.member("dtype", name_of(*output.dtype));
  if (output.dims_mapping) write_dims_mapping(json.key("dims_mapping"), *output.dims_mapping);
  if (!output.partial.empty()) write_partial_status(json.key("partial_status"), output.partial);
  if (!output.sections.empty()) {
    DistAttr dist(output.dims_mapping.value());
    dist.sections = output.sections;
    write_sections(json, output.shape.value_or(Shape(dist.dims_mapping.size(), kDynamic)), dist,
                   mesh);
  }
  json.end_object();
}

/// Without `op`, the request names one of PyTorch's.
Request read_request_on(Mesh&& mesh, const Operator* op, JsonValue document) {
  const Direction direction = read_direction(document);
  Tensors inputs;
  Notes notes;
  if (const auto list = document.find("inputs")) inputs = read_inputs(*list, mesh, notes);
  std::vector<GivenOutput> outputs;
  if (const auto list = document.find("outputs")) {
    for (const JsonValue value : listed_tensors(*list)) {
      outputs.push_back(read_given_output(value, mesh));
    }
  }
  const auto attrs = document.find("attrs");
  Attributes attributes = attrs ? read_attributes(*attrs) : Attributes();
  Request request{
      std::move(mesh),
      op != nullptr
          ? Call(op->signature, std::move(inputs), std::move(attributes), std::move(outputs))
          : torch_call(document.at("op").text(), std::move(inputs), attributes, std::move(outputs)),
      direction, std::move(notes)};
  if (!request.call.given_outputs().empty()) read_waiting_outputs(document.at("outputs"), request);
  return request;
}

}  // namespace

Tensor read_tensor(JsonValue value, const Mesh& mesh, Notes& notes) {
  Tensor tensor;
  fill_tensor(value, mesh, notes, tensor);
  return tensor;
}

Request read_request(JsonValue document) {
  Request request = read_unplaced_request(document);
  read_device_matrix(document, request);
  return request;
}

Request read_unplaced_request(JsonValue document) {
  check_request_keys(document);
  const JsonValue name = document.at("op");
  const Operator* op = is_torch_name(name.text()) ? nullptr : &read_operator(name);
  Mesh mesh = has_device_notation(document) ? Mesh() : read_mesh(document.at("mesh"));
  if (document.find("claim")) mesh = mesh_refined_for(document, mesh);
  try {
    return read_request_on(std::move(mesh), op, document);
  } catch (const Error& error) {
    // Few shardings use part of a mesh dim, so they are looked for only once one is met.
    if (error.code() != ErrorCode::kUnsupported || has_device_notation(document)) throw;
  }
  return read_request_on(mesh_refined_for(document, read_mesh(document.at("mesh"))), op, document);
}

std::optional<Claim> read_claim(JsonValue document, const Request& request) {
  const auto value = document.find("claim");
  if (!value) return std::nullopt;
  // A whole result can be pasted in as a claim.
  value->allow_keys(
      {"inputs", "outputs", "name", "op", "direction", "trace", "reasons", "warning", "warnings"});
  return read_claimed_lists(value->find("inputs"), value->find("outputs"), request);
}

bool lays_out_outputs_in_vain(const Request& request) {
  const auto& outputs = request.call.given_outputs();
  const bool any_laid_out = std::any_of(outputs.begin(), outputs.end(), [](const auto& output) {
    return output.dims_mapping || !output.partial.empty();
  });
  return request.direction == Direction::kForward && any_laid_out;
}

std::optional<Claim> read_outputs_as_claim(JsonValue document, const Request& request) {
  if (!lays_out_outputs_in_vain(request)) return std::nullopt;
  return read_claimed_lists(std::nullopt, document.at("outputs"), request);
}

void write_request(JsonWriter& json, const Request& request) {
  const Call& call = request.call;
  write_mesh(json.begin_object().key("mesh"), request.mesh);
  json.member("op", call.op());
  if (request.direction != Direction::kForward)
    json.member("direction", name_of(request.direction));
  json.key("inputs").begin_array();
  for (const std::optional<Tensor>& input : call.inputs()) {
    if (input) {
      write_request_input(json, *input, request.mesh);
    } else {
      json.null();
    }
  }
  json.end_array();
  if (!call.given_outputs().empty()) {
    json.key("outputs").begin_array();
    for (const GivenOutput& output : call.given_outputs())
      write_given_output(json, output, request.mesh);
    json.end_array();
  }
  if (!call.attributes().empty()) write_attributes(json.key("attrs"), call.attributes());
  json.end_object();
}

}  // namespace shardlens
