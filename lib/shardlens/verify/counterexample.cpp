#include "shardlens/verify/counterexample.hpp"

#include <array>
#include <charconv>

#include "shardlens/core/text.hpp"

namespace shardlens {
namespace {

/// `device 5 (dp=1, mp=2)`, or `device 5 at [1, 2]`.
std::string device_with_coordinates(Size device, const Mesh& mesh) {
  const Coordinates at = mesh.coordinates(device);
  const std::string name = cat("device ", mesh.process_id(device));
  if (mesh.dim_names().empty()) return mesh.rank() == 1 ? name : cat(name, " at ", at);
  std::vector<std::string> places;
  for (const MeshDim dim : mesh.dims()) {
    places.push_back(cat(mesh.label(dim), '=', at[dim.index()]));
  }
  return cat(name, " (", join(places), ')');
}

std::string with_digits(double value, int digits) {
  std::array<char, 32> text{};
  char* first = text.data();
  return {first,
          std::to_chars(first, first + text.size(), value, std::chars_format::general, digits).ptr};
}

/// Both numbers, short, but with the digits that tell them apart.
std::pair<std::string, std::string> told_apart(double a, double b) {
  int digits = 4;
  while (digits < 17 && with_digits(a, digits) == with_digits(b, digits)) ++digits;
  return {with_digits(a, digits), with_digits(b, digits)};
}

}  // namespace

std::string_view name_of(Counterexample::Kind kind) {
  constexpr std::array<std::string_view, 4> kNames{"cannot_run", "shape", "replica", "value"};
  return kNames[static_cast<std::size_t>(kind)];
}

std::string describe_counterexample(const Counterexample& example, const Mesh& mesh) {
  using Kind = Counterexample::Kind;
  const std::string device = device_with_coordinates(example.device, mesh);
  if (example.kind == Kind::kCannotRun) {
    return cat(example.tensor, " cannot run on the shards of ", device, ": ", example.detail, '.');
  }
  if (example.kind == Kind::kShape) {
    return cat(example.tensor, " should have shape ", example.expected_shape, " on ", device,
               ", but comes out as ", example.found_shape, '.');
  }
  const auto [expected, found] = told_apart(example.expected, example.found);
  const std::string element =
      example.element.empty() ? example.tensor : cat(example.tensor, example.element);
  if (example.kind == Kind::kReplica) {
    return cat(element, " should be the same on its replicas, but is ", expected, " on ",
               device_with_coordinates(example.other_device, mesh), " and ", found, " on ", device,
               '.');
  }
  if (example.partial.empty()) {
    return cat(element, " should be ", expected, ", but ", device, " has ", found, '.');
  }
  return cat(element, " should be ", expected, ", but ", describe_partial(example.partial, mesh),
             " over ", device, " and its peers gives ", found, '.');
}

}  // namespace shardlens
