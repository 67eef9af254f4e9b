#include "shardlens/import/stablehlo/shardings.hpp"

#include "shardlens/notation/mesh_text.hpp"

namespace shardlens {

HloShardings::HloShardings(const HloModule& module, ModelBuilder& builder) : builder_(builder) {
  choose_mesh(module);
  std::vector<Tiling> tilings;
  for (const auto& [name, function] : module.functions) {
    collect(function.body, tilings);
    for (const HloArgument& result : function.results) collect(result.attributes, tilings);
  }
  if (!mesh_) return;
  mesh_ = mesh_refined_for(tilings, given_);
  if (mesh_->is_refined()) builder_.warn(describe_refinement(*mesh_));
}

void HloShardings::choose_mesh(const HloModule& module) {
  for (auto [name, text] : module.meshes) {
    // A mesh with no axes stands for no mesh, or for one device.
    if (Lexer axes = text; axes.take('<') && axes.take('[') && axes.at("]")) continue;
    const Mesh mesh = read_sdy_mesh(text);
    if (!mesh_) mesh_ = given_ = mesh;
    is_given_[name] = mesh.shape() == given_.shape() && mesh.dim_names() == given_.dim_names() &&
                      mesh.process_ids() == given_.process_ids();
  }
  // Before Shardy, JAX wrote XLA's own shardings, which number the devices and have no mesh.
  const Size devices = module.attributes.integer("mhlo.num_partitions", 1);
  if (!mesh_ && devices > 1) mesh_ = given_ = Mesh({devices}, {"devices"});
}

void HloShardings::collect(const HloRegion& region, std::vector<Tiling>& tilings) {
  for (const HloArgument& argument : region.arguments) collect(argument.attributes, tilings);
  for (const HloOp& op : region.ops) {
    is_propagated_ = is_propagated_ || op.name == "sdy.constant" ||
                     (op.kind() != "custom_call" && op.name.starts_with("stablehlo.") &&
                      !op.results.empty() && op.attributes.find("sdy.sharding"));
    collect(op.attributes, tilings);
    for (const HloRegion& inner : op.regions) collect(inner, tilings);
  }
}

void HloShardings::collect(const HloAttributes& attributes, std::vector<Tiling>& tilings) const {
  for (const std::string_view names : {kOfResults, std::string_view("in_shardings")}) {
    for (const Lexer& sharding : listed(attributes, names)) {
      if (auto tiling = tiling_of(sharding)) tilings.push_back(std::move(*tiling));
    }
  }
}

std::vector<Lexer> HloShardings::listed(const HloAttributes& attributes, std::string_view names) {
  std::optional<Lexer> text = attributes.find(names);
  if (!text) return {};
  if (text->take("#sdy.sharding_per_value")) text->expect('<');
  if (!text->take('[')) {
    text->take("#sdy.sharding");
    return {*text};
  }
  std::vector<Lexer> shardings;
  text->items_until(']', [&] {
    shardings.push_back(*text);
    text->bracketed();
  });
  return shardings;
}

std::optional<Tiling> HloShardings::tiling_of(Lexer sharding) const {
  if (!mesh_) return std::nullopt;
  if (sharding.take('"')) {
    if (sharding.at("{replicated") || sharding.at("{devices")) {
      return read_hlo_sharding(sharding, given_);
    }
    if (!sharding.at("{manual")) return std::nullopt;
    sharding.refuse(ErrorCode::kUnsupported, "This shard_map was lowered for GSPMD. Lower it with ",
                    "jax.config.update('jax_use_shardy_partitioner', True).");
  }
  if (Lexer symbol = sharding; symbol.take('<') && symbol.at("@")) {
    const std::string_view name = symbol.name_after('@');
    const auto found = is_given_.find(name);
    if (found == is_given_.end()) return std::nullopt;
    if (!found->second) {
      builder_.warn(cat("Shardings on the mesh ", in_quotes(name),
                        " are ignored: a model has one mesh, and here it is ", given_, '.'));
      return std::nullopt;
    }
  }
  return read_sdy_sharding(sharding, given_);
}

std::optional<LayoutPin> HloShardings::pin_of(const Lexer& sharding, const Shape& shape) const {
  const std::optional<Tiling> tiling = tiling_of(sharding);
  if (!tiling || !mesh_) return std::nullopt;
  try {
    const PastedLayout pasted = layout_of(*tiling, shape, *mesh_);
    validate_dist_attr(pasted.dist, shape.size(), *mesh_, "the value");
    return LayoutPin::with_open_dims(pasted.dist, pasted.open_mesh_dims, pasted.open_dims);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kUnsupported) sharding.refuse(error.code(), error.message());
    builder_.warn(cat("A sharding of a tensor of shape ", shape, " is ignored. ", error.message()));
    return std::nullopt;
  }
}

MeshDimSet HloShardings::axes_of(Lexer axes) const {
  if (axes.take('#')) axes.skip_past("manual_axes");
  return mesh_dims_of(read_sdy_axes(axes, given_), mesh_.value_or(given_)).as_set();
}

}  // namespace shardlens
