#include "shardlens/render/report_data.hpp"

#include <numeric>

#include "shardlens/core/shard.hpp"
#include "shardlens/explain/graph/modules.hpp"
#include "shardlens/explain/graph/purpose.hpp"
#include "shardlens/explain/graph/questions.hpp"
#include "shardlens/formats/core_json.hpp"
#include "shardlens/model/key.hpp"
#include "shardlens/notation/layout_notation.hpp"
#include "shardlens/render/json_columns.hpp"
#include "shardlens/render/report_step_data.hpp"

namespace shardlens {
namespace {

/// A picture of a dim in more sections than this would be a blur.
constexpr Size kMostSectionsDrawn = 128;

std::vector<int> ids_below(int count) {
  std::vector<int> ids(count);
  std::iota(ids.begin(), ids.end(), 0);
  return ids;
}

class ReportWriter {
 public:
  ReportWriter(std::string& out, const GraphAccount& account)
      : json_(out, JsonLayout::kCompact),
        account_(account),
        program_(account.program),
        model_(program_.model) {}

  void write(std::string_view title) {
    write_page_mesh(json_.begin_object().member("title", title), program_.mesh, program_.roles);
    write_tensors();
    write_links();
    write_ops();
    write_operands();
    write_collectives();
    write_forms();
    write_modules();
    JsonColumns(json_, "repeats", account_.repeats)
        .add("first", &Repeat::first)
        .add("length", &Repeat::length)
        .add("count", &Repeat::count)
        .end();
    write_totals(account_.estimate.totals);
    write_report_step(json_, account_);
    json_.key("unsupported").array(account_.unsupported).key("warnings").begin_array();
    for (const GraphWarning& warning : account_.warnings) json_.value(warning.message);
    json_.end_array().end_object();
  }

 private:
  /// The number of a shape in a layout. Many tensors share one.
  int form_of(TensorId id, LayoutId layout) {
    std::string key;
    append_keys(key, layout, model_.tensors[id].shape);
    const int number = form_numbers_(key);
    if (number == length(forms_)) forms_.push_back({id, layout});
    return number;
  }

  void write_forms() {
    const Mesh& mesh = program_.mesh;
    json_.key("forms").begin_array();
    for (const auto& [id, layout] : forms_) {
      const Shape& shape = model_.tensors[id].shape;
      const DistAttr& dist = program_.layouts[layout];
      json_.begin_object().key("shape").array(shape).key("split").begin_array();
      for (const MeshDims& dims : dist.dims_mapping) write_mesh_dims(json_, dims);
      write_partial_status(json_.end_array().key("partial"), dist.partial);
      json_.member("sections", words_of_sections(shape, dist, mesh));
      json_.key("local_shape").array(local_shape(shape, dist, mesh)).key("runs").begin_array();
      for (int dim = 0; dim < shape.size(); ++dim) write_first_runs(shape[dim], dist, dim);
      json_.end_array().end_object();
    }
    json_.end_array();
  }

  /// What the first device holds of a dim, or null if that is too scattered to draw.
  void write_first_runs(Size size, const DistAttr& dist, int dim) {
    Size sections = 1;
    for (const SectionedCut& cut : sectioned_cuts(dist, dim)) {
      sections = std::min(sections * std::min(cut.sections->count(), kMostSectionsDrawn + 1),
                          kMostSectionsDrawn + 1);
    }
    if (sections > kMostSectionsDrawn) {
      json_.null();
      return;
    }
    json_.begin_array();
    for (const Range& run :
         shard_runs(size, dist, dim, program_.mesh, program_.mesh.coordinates(0))) {
      json_.begin_array().value(run.begin).value(run.end).end_array();
    }
    json_.end_array();
  }

  [[nodiscard]] Size bytes_of(TensorId id, const DistAttr& dist) const {
    const ModelTensor& tensor = model_.tensors[id];
    return ceil_div(local_bytes(tensor.shape, tensor.dtype, dist, program_.mesh), tensor.packed);
  }

  void write_tensors() {
    const std::vector<ModelTensor>& all = model_.tensors;
    const std::vector<TensorId> ids = ids_below(length(all));
    JsonColumns(json_, "tensors", ids)
        .add("name", [&](TensorId id) { return std::string_view(all[id].name); })
        .add("role", [&](TensorId id) { return name_of(all[id].role); })
        .add("nature", [&](TensorId id) { return nature_of(program_, id); })
        .add("dtype", [&](TensorId id) { return name_of(all[id].dtype); })
        .add("form", [&](TensorId id) { return form_of(id, program_.layout_id_of(id)); })
        .add("origin", [&](TensorId id) { return name_of(account_.provenance.origin(id)); })
        .add("bytes", [&](TensorId id) { return bytes_of(id, program_.layout_of(id)); })
        .add("gradient_of", [&](TensorId id) { return all[id].gradient_of; })
        .end();
  }

  /// The links of the chains that lead back to annotations.
  void write_links() {
    struct Link {
      TensorId tensor;
      MeshDim dim;
      const LayoutSource* source;
    };
    std::vector<Link> links;
    for (const MeshDim dim : program_.used_dims) {
      for (TensorId id = 0; id < length(model_.tensors); ++id) {
        const LayoutSource* source = account_.provenance.source(id, dim);
        if (source != nullptr) links.push_back({id, dim, source});
      }
    }
    JsonColumns(json_, "links", links)
        .add("tensor", &Link::tensor)
        .add("mesh_dim", [](const Link& link) { return link.dim.index(); })
        .add("from", [](const Link& link) { return link.source->from; })
        .add("via", [](const Link& link) { return link.source->via; })
        .add("state",
             [&](const Link& link) {
               return state_text(program_.layout_of(link.tensor), link.dim, program_.mesh);
             })
        .end();
  }

  void write_ops() {
    const std::vector<ModelOp>& all = model_.ops;
    const std::vector<OpId> ids = ids_below(length(all));
    JsonColumns(json_, "ops", ids)
        .add("name", [&](OpId id) { return std::string_view(all[id].name); })
        .add("type", [&](OpId id) { return short_type(all[id]); })
        .add("phase", [&](OpId id) { return name_of(all[id].phase); })
        .add("module", [&](OpId id) { return std::string_view(all[id].module); })
        .add("group", [&](OpId id) { return module_of_all_layers(all[id]); })
        .add("source", [&](OpId id) { return std::string_view(all[id].source); })
        .add("layer", [&](OpId id) { return all[id].layer; })
        .add("stage", [&](OpId id) { return all[id].stage; })
        .add("flops", [&](OpId id) { return account_.wiring.launch(id).flops; })
        .end();
  }

  /// The tensors whose elements an operator reads or writes, in the layouts that it has them in.
  void write_operands() {
    struct Operand {
      Port port;
      TensorId tensor;
    };
    std::vector<Operand> operands;
    for (OpId op = 0; op < length(model_.ops); ++op) {
      account_.wiring.for_each_operand(op, [&](Slot slot, TensorId id) {
        if (account_.wiring.layout_at({op, slot}) != kNoLayout)
          operands.push_back({{op, slot}, id});
      });
    }
    JsonColumns(json_, "operands", operands)
        .add("op", [](const Operand& each) { return each.port.op; })
        .add("is_output", [](const Operand& each) { return each.port.slot.side == Side::kOutput; })
        .add("tensor", &Operand::tensor)
        .add("form",
             [&](const Operand& each) {
               return form_of(each.tensor, account_.wiring.layout_at(each.port));
             })
        .end();
  }

  void write_collectives() {
    struct Row {
      const Collective& is;
      const Instruction& instruction;
      Cause cause;
    };
    std::vector<Row> rows;
    rows.reserve(program_.collectives.size());
    for (const Collective& collective : program_.collectives) {
      rows.push_back({collective, program_.instruction_of(collective), account_.cause(collective)});
    }
    JsonColumns(json_, "collectives", rows)
        .add("kind", [](const Row& row) { return name_of(row.is.kind); })
        .add("mesh_dims", [&](const Row& row) { write_mesh_dims(json_, row.is.mesh_dims); })
        .add("bytes", [&](const Row& row) { return program_.bytes_in_step(row.is); })
        .add("times", [](const Row& row) { return row.instruction.times; })
        .add("phase", [](const Row& row) { return name_of(row.instruction.phase); })
        .add("stage", [](const Row& row) { return row.instruction.stage; })
        .add("tensor", [](const Row& row) { return row.is.tensor; })
        .add("from", [&](const Row& row) { return form_of(row.is.tensor, row.is.from); })
        .add("to", [&](const Row& row) { return form_of(row.is.tensor, row.is.to); })
        .add("position", [](const Row& row) { return row.instruction.op; })
        .add("before", [](const Row& row) { return row.instruction.moment == Moment::kBefore; })
        .add("consumer", [](const Row& row) { return row.is.consumer; })
        .add("purpose",
             [&](const Row& row) {
               return row.is.consumer == kNoOp ? purpose_of(program_, row.is) : "";
             })
        .add("reason", [](const Row& row) { return std::string_view(row.cause.reason); })
        .add("held_like", [](const Row& row) { return row.cause.held_like; })
        .add("wanted_like", [](const Row& row) { return row.cause.wanted_like; })
        .end();
  }

  void write_modules() {
    const std::vector<ModuleShare> shares = shares_by_module(program_);
    JsonColumns(json_, "modules", shares)
        .add("path", &ModuleShare::path)
        .add("bytes", &ModuleShare::bytes)
        .add("flops", &ModuleShare::flops)
        .add("parameter_bytes", &ModuleShare::parameter_bytes)
        .end();
  }

  void write_totals(const Totals& totals) {
    json_.key("totals").begin_object().member("bytes", totals.bytes);
    json_.member("parameters", totals.parameters).member("parameter_bytes", totals.parameter_bytes);
    json_.member("gradient_bytes", totals.gradient_bytes);
    json_.member("peak_activation_bytes", totals.peak_activation_bytes);
    json_.member("peak_op", totals.peak_op);
    JsonColumns(json_, "traffic", totals.traffic)
        .add("mesh_dims",
             [&](const Traffic& each) { write_mesh_dims(json_, MeshDims(each.mesh_dims)); })
        .add("bytes", &Traffic::bytes)
        .add("collectives", &Traffic::collectives)
        .end();
    json_.end_object();
  }

  JsonWriter json_;
  const GraphAccount& account_;
  const Program& program_;
  const Model& model_;
  KeyNumbers form_numbers_;
  /// The first tensor of each form.
  std::vector<Copy> forms_;
};

}  // namespace

std::string report_data(const GraphAccount& account, std::string_view title) {
  std::string out;
  ReportWriter(out, account).write(title);
  return out;
}

}  // namespace shardlens
