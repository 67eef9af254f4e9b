#include <algorithm>

#include "shardlens/model/plan.hpp"
#include "support/catch.hpp"
#include "support/plans.hpp"

namespace shardlens {
namespace {

/// `x` through `a.up`, `b.up` and `b.down`.
std::string three_products(std::string_view more = "", std::string_view x = "[8, 4]") {
  return graph_text(cat(R"("x": {"shape": )", x, R"(}, "a.up": {"shape": [4, 4], "parameter": true},
                           "b.up": {"shape": [4, 4], "parameter": true},
                           "b.down": {"shape": [4, 4], "parameter": true})"),
                    R"({"op": "matmul", "inputs": ["x", "a.up"], "outputs": ["h"]},
                       {"op": "matmul", "inputs": ["h", "b.up"], "outputs": ["g"]},
                       {"op": "matmul", "inputs": ["g", "b.down"], "outputs": ["y"]})",
                    more);
}

std::string shard_plan(std::string_view entries) { return cat(R"({"shard": {)", entries, "}}"); }

std::string pin_given_by(std::string_view layout) {
  return pin_in(model_from(three_products(), shard_plan(cat(R"("x": )", layout))), "x");
}

}  // namespace

TEST_CASE("The narrowest pattern wins, in any order", "[plan]") {
  std::vector<std::string> entries{R"("*": [])", R"("*.*": ["dp"])", R"("b.*": ["tp"])",
                                   R"("b.up": [-1, "tp"])"};
  std::sort(entries.begin(), entries.end());
  do {
    const Model model = model_from(three_products(), shard_plan(join(entries)));
    CHECK(cat(pin_in(model, "x"), pin_in(model, "a.up"), pin_in(model, "b.down"),
              pin_in(model, "b.up")) == "[-1, -1][dp, -1][tp, -1][-1, tp]");
  } while (std::next_permutation(entries.begin(), entries.end()));

  const Model frozen =
      model_from(three_products(), R"({"requires_grad": {"b.up": true, "*.*": false}})");
  CHECK(frozen.tensors[tensors_matching(frozen, "b.up")[0]].requires_grad == true);
  CHECK(frozen.tensors[tensors_matching(frozen, "a.up")[0]].requires_grad == false);
}

TEST_CASE("An overlap that nothing settles is refused, naming both", "[plan]") {
  const auto refusal = [](std::string_view entries) {
    return plan_refusal(three_products(), shard_plan(entries));
  };
  constexpr std::string_view kOverlap = R"("b.*": ["dp"], "*.up": ["tp"])";
  CHECK_THAT(refusal(kOverlap), has_text(R"("*.up" and "b.*" disagree about "b.up")"));
  CHECK(refusal(R"("*.up": ["tp"], "b.*": ["dp"])") == refusal(kOverlap));
  CHECK_THAT(refusal(R"("*.up": ["dp"], "*up": ["tp"])"), has_text("neither is the narrower"));
  CHECK(refusal(cat(kOverlap, R"(, "b.up": [])")) == "accepted");
  CHECK(refusal(cat(kOverlap, R"(, "b.u?": [])")) == "accepted");
  CHECK(refusal(R"("b.*": ["dp"], "*.up": {"spec": "P('dp', None) "})") == "accepted");
  CHECK_THAT(plan_refusal(three_products(), R"({"requires_grad": {"b.*": true, "*.up": false}})"),
             has_text("/requires_grad/b.*: "));
}

TEST_CASE("A pin must match and fit", "[plan]") {
  CHECK_THAT(plan_refusal(three_products(), shard_plan(R"("*.weight": [-1])")),
             has_text(R"(/shard/*.weight: "*.weight" matches no tensor)"));
  CHECK_THAT(plan_refusal(three_products(), shard_plan(R"("?": ["dp", -1, -1])")),
             has_text(R"(/shard/?: The layout under "?" has 3 dims, but "x" has shape [8, 4])"));
  CHECK_THAT(plan_refusal(three_products(), shard_plan(R"("x": ["dp", "dp"])")),
             has_text("/shard/x"));
  CHECK_THAT(plan_refusal(three_products(), shard_plan(R"("x": {})")), has_text("a layout"));
}

TEST_CASE("A pin may be written in any notation", "[plan]") {
  CHECK(pin_given_by(R"(["tp"])") == "[tp, -1]");
  CHECK(pin_given_by(R"({"placements": "[Shard(0), Shard(-1)]"})") == "[dp, tp]");
  CHECK(pin_given_by(R"x({"spec": "P(None, 'dp')"})x") == "[-1, dp]");
  CHECK(pin_given_by(R"({"partial_status": {"tp": "sum"}})") == "[-1, -1] sum(tp)");
  CHECK(pin_given_by(R"x(["Shard(1)", "Replicate()"])x") == "[-1, dp]");
}

TEST_CASE("A pin's unconstrained dims are left to the planner", "[plan]") {
  for (const char* layout : {R"x("P('dp', UNCONSTRAINED)")x", R"x("<@m, [{\"dp\"}, {?}]>")x"}) {
    const Model model = model_from(three_products(), shard_plan(cat(R"("x": )", layout)));
    const ModelTensor& x = model.tensors[tensors_matching(model, "x")[0]];
    CHECK(pin_in(model, "x") == "[dp, -1] open tp");
    CHECK(x.closed_dims == Axes{0});
  }
  CHECK_THAT(plan_refusal(three_products(), shard_plan(R"x("x@GRAD": "P('dp', UNCONSTRAINED)")x")),
             has_text("leave the gradient unpinned"));
}

TEST_CASE("A layout that is printed can be pinned", "[plan]") {
  const std::string graph = three_products("", "[48, 4]");
  for (const char* layout :
       {R"([["tp", "dp"]])", R"({"partial_status": {"dp": "max", "tp": "sum"}})",
        R"({"dims_mapping": ["tp", "dp"], "sections": {"0": [32, 8, 8]}})"}) {
    const Model given = model_from(graph, shard_plan(cat(R"("x": )", layout)));
    const Model again = model_from(graph, shard_plan(cat(R"("x": ")", pin_in(given, "x"), '"')));
    CHECK(again.tensors[0].pinned == given.tensors[0].pinned);
  }
}

TEST_CASE("Gradients are pinned by name", "[plan]") {
  const Model planned =
      model_from(three_products(), shard_plan(R"("*.up@GRAD": ["dp"], "a.up@GRAD": [-1, "dp"])"));
  const auto gradient_pin = [](const Model& model, const std::string& name) {
    const TensorId id = tensors_matching(model, name)[0];
    return layout_text(model.tensors[id].shape, model.gradient_pins.at(id), *model.mesh);
  };
  CHECK(planned.gradient_pins.size() == 2);
  CHECK(gradient_pin(planned, "a.up") == "[-1, dp]");
  CHECK(gradient_pin(planned, "b.up") == "[dp, -1]");
  CHECK(pin_in(planned, "a.up") == "free");
  CHECK_THAT(plan_refusal(three_products(), shard_plan(R"("w@GRAD": [])")),
             has_text(R"(/shard/w@GRAD: "w" matches no tensor)"));

  const Model own =
      model_from(graph_text(R"("y@GRAD": {"dims_mapping": ["tp"]}, "x": {"shape": [4]})",
                            R"({"op": "relu", "inputs": ["x"], "outputs": ["y"]})"));
  CHECK(own.tensors.size() == 2);
  CHECK(gradient_pin(own, "y") == "[tp]");
}

TEST_CASE("Roles are read, and senseless ones refused", "[plan]") {
  const auto refusal = [](std::string_view roles) {
    return plan_refusal(three_products(), cat(R"({"roles": )", roles, '}'));
  };
  CHECK(roles_in(model_from(three_products(), R"({"roles": {"1": ["sequence", "tensor"],
                                                 "dp": "fsdp"}})")) ==
        "dp=fsdp tp=tensor+sequence");
  CHECK(refusal(R"({"dp": ["fsdp", "context"]})") == "accepted");
  CHECK_THAT(refusal(R"({"dp": "dp"})"),
             has_text(R"(/roles/dp: There is no role "dp". Did you mean "data"?)"));
  CHECK_THAT(refusal(R"({"mp": "tensor"})"), has_text("/roles/mp: "));
  CHECK_THAT(refusal(R"({"dp": ["data", "fsdp"]})"), has_text("data and fsdp cannot share dp"));
  CHECK_THAT(refusal(R"({"tp": "sequence"})"), has_text("sequence goes with tensor"));
  CHECK_THAT(refusal(R"({"dp": ["pipeline", "data"]})"), has_text("pipeline cannot share"));
  CHECK_THAT(refusal(R"({"dp": "pipeline", "tp": "pipeline"})"), has_text("Only one mesh dim"));
  CHECK_THAT(refusal(R"({"dp": "data", "0": "fsdp"})"), has_text("names dp twice"));
}

TEST_CASE("A graph holds what a plan does, and a plan overrides it", "[plan]") {
  const std::string graph = three_products(
      R"(, "roles": {"dp": "fsdp"}, "batch": 6, "shard": {"x": ["dp"], "h": ["dp"]})",
      R"(["batch", 4])");
  const Model own = model_from(graph);
  CHECK(roles_in(own) == "dp=fsdp");
  CHECK(own.tensors[0].shape == Shape{6, 4});
  const Model planned = model_from(
      graph, R"({"roles": {"tp": "tensor"}, "sizes": {"batch": 2}, "shard": {"[xy]": ["tp"]}})");
  CHECK(roles_in(planned) == "tp=tensor");
  CHECK(planned.tensors[0].shape == Shape{2, 4});
  CHECK(pin_in(planned, "x") == "[tp, -1]");
  CHECK(pin_in(planned, "h") == "[dp, -1]");
}

TEST_CASE("--mesh takes roles from its names, where no plan gives them", "[plan]") {
  const auto roles = [](std::string_view plan, const char* mesh) {
    return roles_in(model_from(three_products(), plan, {.mesh = mesh}));
  };
  CHECK(roles("{}", "pp=2,fsdp=8,other=2,tp=4") == "pp=pipeline fsdp=fsdp tp=tensor");
  CHECK(roles("{}", "2,4").empty());
  constexpr std::string_view kPlan = R"({"mesh": {"shape": [2, 2], "dim_names": ["dp", "tp"]},
      "roles": {"dp": "fsdp", "tp": ["tensor", "sequence"]}})";
  CHECK(roles(kPlan, "tp=8,cp=2") == "tp=tensor+sequence cp=context");
  CHECK(roles(shard_plan(R"("x": ["dp"])"), "dp=4") == "dp=data");
  CHECK(roles(shard_plan(R"("*.up": ["dp"])"), "dp=4").empty());
  CHECK_THAT(plan_refusal(three_products(), "{}", {.mesh = "dp=2,4"}),
             has_text(R"(: --mesh "dp=2,4": Name every mesh dim)"));
}

TEST_CASE("A batch or a sequence is taken or refused, never passed over", "[plan]") {
  const std::string open = three_products("", R"(["batch", "sequence", 4])");
  CHECK(model_from(open, R"({"sizes": {"batch": 2}, "sequence": 3})", {.batch = 16})
            .tensors[0]
            .shape == Shape{16, 3, 4});
  CHECK_THAT(plan_refusal(open, R"({"batch": 2})"), has_text("or with --sequence"));
  CHECK_THAT(plan_refusal(open, R"({"batch": 2, "sizes": {"batch": 3}})"),
             has_text("Give it once"));
  CHECK_THAT(plan_refusal(open, R"({"batch": 0})"), has_text("/batch: "));
  CHECK(plan_refusal(three_products(), R"({"batch": 8})") == "accepted");
  CHECK_THAT(plan_refusal(three_products(), "{}", {.batch = 16}),
             has_text("--batch: The model does not leave its batch open"));
}

TEST_CASE("A model's own pins follow their mesh dims to a new mesh", "[plan]") {
  Model model = model_from(three_products(), shard_plan(R"("x": ["dp", "tp"])"));
  place_on_mesh(model, Mesh(Shape{2, 2, 2}, {"tp", "cp", "dp"}));
  CHECK(pin_in(model, "x") == "[dp, tp]");
  CHECK_THROWS_WITH(place_on_mesh(model, Mesh(Shape{8}, {"dp"})), has_text("out over tp"));
}

}  // namespace shardlens
