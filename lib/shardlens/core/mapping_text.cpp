#include "shardlens/core/mapping_text.hpp"

#include <vector>

#include "shardlens/core/text.hpp"

namespace shardlens {

std::string named_mapping(const MeshDims& dims, const Mesh& mesh) {
  std::vector<std::string> names;
  for (const MeshDim dim : dims) {
    names.push_back(dim.index() < length(mesh.dim_names()) ? mesh.label(dim) : cat(dim));
  }
  if (names.empty()) return "-1";
  return names.size() == 1 ? names[0] : cat('[', join(names), ']');
}

std::string named_mapping(const DimsMapping& mapping, const Mesh& mesh) {
  std::vector<std::string> entries;
  for (const MeshDims& dims : mapping) entries.push_back(named_mapping(dims, mesh));
  return cat('[', join(entries), ']');
}

}  // namespace shardlens
