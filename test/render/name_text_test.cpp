#include "shardlens/render/name_text.hpp"

#include "support/catch.hpp"

namespace shardlens {
namespace {

std::optional<std::string> name_range(std::string_view first, std::string_view last, int count) {
  const std::optional<NameRange> range = NameRange::of(first, last, count);
  return range ? std::optional(range->text()) : std::nullopt;
}

}  // namespace

TEST_CASE("Names that are numbered in turn become a range", "[style]") {
  CHECK(name_range("layers.0.mlp", "layers.31.mlp", 32) == "layers.[0-31].mlp");
  CHECK(name_range("layers.19.w2", "layers.10.w2", 10) == "layers.[10-19].w2");
  CHECK(name_range("layers[1]['wq']", "layers[31]['wq']", 31) == "layers[1-31]['wq']");
  CHECK(name_range("7", "9", 3) == "[7-9]");
  CHECK(name_range("x", "x", 5) == "x");
}

TEST_CASE("A range never stands for names that are not there", "[style]") {
  CHECK_FALSE(name_range("mul_3", "mul_23", 3));
  CHECK_FALSE(name_range("layers.0.q", "layers.1.k", 2));
  CHECK_FALSE(name_range("layers.0.mul_1", "layers.1.mul_2", 2));
  CHECK_FALSE(name_range("t08", "t09", 2));
  CHECK_FALSE(name_range("add", "add_1", 2));
  CHECK_FALSE(name_range("t99999999999", "t99999999998", 2));
}

TEST_CASE("A range shows its gaps", "[style]") {
  CHECK(NameRange{"h.", ".w", {0, 1, 2, 4}}.text() == "h.[0-2,4].w");
  CHECK(NameRange{"h.", ".w", {3, 7, 11, 15, 19}}.text() == "h.[3,7,...,19].w");
  const NameRange lone = NameRange::of("h.4.w", "h.4.w", 1).value();
  CHECK(lone.joins({"h.", ".w", {0, 1}}));
  CHECK(NameRange::of("h.4@GRAD", "h.4@GRAD", 1).value().joins({"h.", "@GRAD", {3}}));
  CHECK_FALSE(lone.joins({"h.", ".w", {3, 4}}));
}

TEST_CASE("A shortened name keeps its range and its end", "[style]") {
  const std::string name = "model.layers.[0-79].self_attn.q_proj.weight";
  CHECK(shortened_name(name, 43) == name);
  CHECK(shortened_name(name, 36) == "...[0-79].self_attn.q_proj.weight");
  CHECK(shortened_name(name, 24) == "[0-79]...q_proj.weight");
  for (int most = 8; most < 43; ++most) CHECK(length(shortened_name(name, most)) <= most);
}

}  // namespace shardlens
