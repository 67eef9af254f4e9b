#include "shardlens/planner/tariff.hpp"

#include "support/catch.hpp"

namespace shardlens {
namespace {

Size bytes_of_transfers(const Tariff::Transfers& transfers) {
  Size bytes = 0;
  for (const Tariff::Transfer& transfer : transfers) bytes += transfer.bytes;
  return bytes;
}

TEST_CASE("A reshard that is priced in miniature sends what the real one does", "[planner]") {
  const Mesh mesh({2, 3});
  LayoutPool layouts;
  std::vector<LayoutId> all;
  // Each mesh dim splits one of three dims, owes a sum, or is idle.
  for (int choice = 0; choice < 25; ++choice) {
    DistAttr dist = DistAttr::replicated(3);
    for (const MeshDim dim : mesh.dims()) {
      const int job = dim.index() == 0 ? choice % 5 : choice / 5;
      if (job < 3) dist.dims_mapping[job].push_back(dim);
      if (job == 3) dist.partial.set(dim, Reduction::kSum);
    }
    all.push_back(layouts.add(dist));
  }
  Tariff tariff(mesh, layouts);
  const ReshardOptions options{.borrow_idle_dims = false, .search_limit = 0};
  const ReshardOptions searching{.borrow_idle_dims = false};
  for (const Shape& shape : {Shape{12, 6, 30}, Shape{60, 7, 4}, Shape{5, 7, 2}}) {
    const ModelTensor tensor{.shape = shape, .dtype = DType::kBfloat16};
    int same = 0;
    for (const LayoutId from : all) {
      for (const LayoutId to : all) {
        const auto real = [&](const ReshardOptions& how) {
          return plan_reshard(mesh, shape, tensor.dtype, layouts[from], layouts[to], how).bytes;
        };
        const Size bytes = bytes_of_transfers(tariff.transfers(tensor, from, to, options));
        same += bytes == real(options) ? 1 : 0;
        // With its dims in another order it may find another route, which is a real one too.
        if (bytes != real(options)) CHECK(bytes >= real(searching));
      }
    }
    CHECK(same > length(all) * length(all) * 9 / 10);
  }
}

TEST_CASE("A reshard can be asked to go the direct way", "[reshard]") {
  const Mesh mesh({4, 4});
  const MeshDim a(0);
  const MeshDim b(1);
  const auto bytes = [&](bool try_detours) {
    return plan_reshard(mesh, {64, 64}, DType::kFloat32, DistAttr({{a, b}, {}}),
                        DistAttr({{b}, {}}), {.try_detours = try_detours, .search_limit = 0})
        .bytes;
  };
  CHECK(bytes(true) == 4096);
  CHECK(bytes(false) == 7168);
}

}  // namespace
}  // namespace shardlens
