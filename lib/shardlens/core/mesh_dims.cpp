#include "shardlens/core/mesh_dims.hpp"

#include "shardlens/core/error.hpp"

namespace shardlens {

void MeshDims::refuse_too_many() {
  refuse(ErrorCode::kInvalidLayout, {},
         "One tensor dim lists more mesh dims than a mesh can have. List each at most once.");
}

void append(std::string& out, const MeshDims& dims) {
  if (dims.empty()) {
    out += "-1";
  } else if (dims.size() == 1) {
    append(out, dims[0]);
  } else {
    out += '[';
    append_joined(out, dims);
    out += ']';
  }
}

}  // namespace shardlens
