#include "shardlens/explain/graph/compiler_advice.hpp"
#include "shardlens/import/stablehlo/compiled.hpp"
#include "shardlens/import/stablehlo/locations.hpp"
#include "shardlens/model/names.hpp"
#include "shardlens/planner/planner.hpp"
#include "support/imported.hpp"

namespace shardlens {
namespace {

/// `T8x4` is `tensor<8x4xf32>`, `I8` is `tensor<8xi32>`, and `S[...]` pins an argument.
std::string hlo_program(std::string_view arguments, std::string_view body) {
  const std::string text = cat(R"(module { sdy.mesh @mesh = <["a"=2, "b"=4]> )",
                               "\nfunc.func @main(", arguments, ") {\n", body, "\n}\n}");
  std::string out;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == 'S' && text[at + 1] == '[') {
      const std::size_t end = text.find(']', at);
      append_all(out, "{sdy.sharding = #sdy.sharding<@mesh, ", text.substr(at + 1, end - at), ">}");
      at = end;
    } else if ((c == 'T' || c == 'I') && (text[at - 1] == ' ' || text[at - 1] == '(') &&
               text[at + 1] < 'A') {
      const std::size_t end = text.find_first_not_of("0123456789x", at + 1);
      append_all(out, "tensor<", text.substr(at + 1, end - at - 1), end > at + 1 ? "x" : "",
                 c == 'T' ? "f32>" : "i32>");
      at = end - 1;
    } else {
      out += c;
    }
  }
  return out;
}

/// `all_reduce 96 x5, ...`
std::string hlo_collectives(const std::string& text) {
  const Program program = plan_program(import_model(text));
  std::vector<std::string> words;
  for (const Collective& collective : program.collectives) {
    const Size times = program.instruction_of(collective).times;
    words.push_back(
        cat(name_of(collective.kind), ' ', collective.bytes, times > 1 ? cat(" x", times) : ""));
  }
  return join(words);
}

std::string hlo_in_shard_map(std::string_view out, std::string_view whole, std::string_view op) {
  return hlo_program(
      R"(%x: T32x8 S[{"b"}, {}])",
      cat(R"(%0 = sdy.manual_computation(%x) in_shardings=[<@mesh, [{"b"}, {}]>] out_shardings=[<@mesh, )",
          out, R"(>] manual_axes={"a", "b"} (%y: T8x8) { %1 = )", op,
          "\n sdy.return %1 : T1 } : (T32x8) -> ", whole, "\n return %0 : T1"));
}

constexpr std::string_view kHloAdds =
    "({ ^bb0(%p: T, %q: T): %r = stablehlo.add %p, %q : T \n stablehlo.return %r : T })";
constexpr std::string_view kHloGroups =
    "replica_groups = dense<[[0, 1, 2, 3], [4, 5, 6, 7]]> : tensor<2x4xi64>";

TEST_CASE("StableHLO operators become registered ones, in either form", "[import][stablehlo]") {
  const auto ops = [](std::string_view arguments, std::string_view op) {
    Model model = import_model(hlo_program(arguments, cat("%0 = ", op, "\n return %0 : T1")));
    model.ops.pop_back();  // It copies the value to the function's result.
    return imported_ops(model);
  };
  CHECK(ops("%x: T4x6, %y: T6x2",
            "stablehlo.dot_general %x, %y, contracting_dims = [1] x [0] : (T4x6, T6x2) -> T4x2") ==
        "einsum");
  CHECK(ops("%x: T4x6",
            R"("stablehlo.dot_general"(%x, %x) <{dot_dimension_numbers = #stablehlo.dot<)"
            "lhs_contracting_dimensions = [0], rhs_contracting_dimensions = [0]>}> : (T4x6, T4x6) "
            "-> T6x6") == "einsum");
  CHECK(ops("%x: T4x6", "stablehlo.broadcast_in_dim %x, dims = [2, 0] : (T4x6) -> T6x5x4") ==
        "transpose unsqueeze expand");
  CHECK(ops("%x: T4x6, %z: T",
            "stablehlo.reduce(%x init: %z) applies stablehlo.maximum across dimensions = [1] : "
            "(T4x6, T) -> T4") == "max");
  CHECK(ops("%x: T2x9x9x4, %w: T3x3x2x6",
            "stablehlo.convolution(%x, %w) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], "
            "window = {stride = [2, 1], pad = [[1, 0], [0, 0]]} {feature_group_count = 2 : i64} : "
            "(T2x9x9x4, T3x3x2x6) -> T2x4x7x6") == "transpose transpose conv2d transpose");
  CHECK(ops("%x: T4", "stablehlo.custom_call @mine(%x) : (T4) -> T9") == "?mine");
}

TEST_CASE("Shardy's shardings are pins, and open dims stay open", "[import][stablehlo]") {
  const Model model = import_model(
      hlo_program(R"(%x: T8x8x8 S[{"a"}, {?}, {}] loc("p['w']"))",
                  "%0 = stablehlo.tanh %x : T8x8x8 loc(\"jit(f)/mlp/tanh\"(\"/src/net.py\":7:2 to "
                  ":9))\n return %0 : T1"));
  const ModelTensor& weight = imported_tensor(model, "p['w']");
  CHECK(weight.pinned == DistAttr({{MeshDim(0)}, {}, {}}));
  CHECK(weight.open_mesh_dims.contains(MeshDim(1)));
  CHECK(weight.closed_dims == Axes{0, 2});
  CHECK(model.ops[0].source == "net.py:7");
  CHECK(model.ops[0].module == "mlp");
  CHECK(module_of_scopes("jit(f)/transpose(jvp(block))/while/body/jit(relu)/up/mul") == "block.up");

  const Model part = import_model(hlo_program(R"(%x: T8 S[{"b":(2)2}])", "return %x : T8"));
  CHECK(part.mesh.value_or(Mesh()).shape() == Shape{2, 2, 2});
  CHECK(part.import_warnings.size() == 1);
}

TEST_CASE("A collective in a loop counts once a trip", "[import][stablehlo]") {
  const auto loop = [](std::string_view end) {
    return hlo_program(R"(%x: T64x64 S[{}, {}], %w: T64x64 S[{}, {"b"}], %n: I)",
                       cat(R"(
      %c = stablehlo.constant dense<1> : I
      %ten = stablehlo.constant dense<10> : I
      %0:2 = stablehlo.while(%i = %c, %h = %x) : I, T64x64
      cond { %1 = stablehlo.compare LT, %i, )",
                           end, R"(, SIGNED : (I, I) -> tensor<i1>
             stablehlo.return %1 : tensor<i1> }
      do { %1 = stablehlo.dot_general %h, %w, contracting_dims = [1] x [0] : (T64x64, T64x64) -> T64x64
           %2 = sdy.sharding_constraint %1 <@mesh, [{}, {"b"}]> : T64x64
           %3 = sdy.sharding_constraint %2 <@mesh, [{}, {}]> : T64x64
           %two = stablehlo.constant dense<2> : I
           %j = sdy.sharding_constraint %i <@mesh, []> : I
           %4 = stablehlo.add %j, %two : I
           %5 = sdy.reshard %4 <@mesh, []> : I
           stablehlo.return %5, %3 : I, T64x64 }
      return %0#1 : T64x64)"));
  };
  CHECK(hlo_collectives(loop("%ten")) == "all_gather 12288 x5");
  CHECK(hlo_collectives(loop("%n")) == "all_gather 12288");
  CHECK(join(import_model(loop("%n")).import_warnings).find("counted once") != std::string::npos);
}

TEST_CASE("A shard_map sends what its own collectives send", "[import][stablehlo]") {
  CHECK(hlo_collectives(hlo_in_shard_map("[{}, {}]", "T8x8",
                                         cat(R"("stablehlo.all_reduce"(%y) <{)", kHloGroups, "}> ",
                                             kHloAdds, " : (T8x8) -> T8x8"))) == "all_reduce 384");
  CHECK(hlo_collectives(
            hlo_in_shard_map("[{}, {}]", "T8x32",
                             cat(R"("stablehlo.all_gather"(%y) <{all_gather_dim = 1 : i64, )",
                                 kHloGroups, "}> : (T8x8) -> T8x32"))) == "all_gather 768");
  CHECK(hlo_collectives(hlo_in_shard_map(
            R"([{"b"}, {}])", "T32x2",
            cat(R"("stablehlo.reduce_scatter"(%y) <{scatter_dimension = 1 : i64, )", kHloGroups,
                "}> ", kHloAdds, " : (T8x8) -> T8x2"))) == "reduce_scatter 192");
  CHECK(
      hlo_collectives(hlo_in_shard_map(
          R"([{"b"}, {}])", "T32x8",
          cat(R"("stablehlo.all_to_all"(%y) <{split_dimension = 0 : i64, concat_dimension = 0 : i64, )",
              kHloGroups, "}> : (T8x8) -> T8x8"))) == "all_to_all 192");
  CHECK(
      hlo_collectives(hlo_in_shard_map(
          R"([{"b"}, {}])", "T32x8",
          R"("stablehlo.collective_permute"(%y) <{source_target_pairs = dense<[[0, 1], [1, 0]]> : tensor<2x2xi64>}> : (T8x8) -> T8x8)")) ==
      "collective_permute 256");
}

TEST_CASE("A shard_map's work is not shared out over an axis that repeats it",
          "[import][stablehlo]") {
  // With %z, some tensor uses a. Halving the sum over it would send 192 and then 128.
  CHECK(hlo_collectives(
            hlo_program(R"(%x: T32x8 S[{"b"}, {}], %z: T8 S[{"a"}])",
                        cat(R"(%0 = sdy.manual_computation(%x) in_shardings=[<@mesh, [{"b"}, {}]>]
                     out_shardings=[<@mesh, [{}, {}]>] manual_axes={"a", "b"} (%y: T8x8) {
                     %1 = "stablehlo.all_reduce"(%y) <{)",
                            kHloGroups, "}> ", kHloAdds,
                            " : (T8x8) -> T8x8\n sdy.return %1 : T1 } : (T32x8) -> T8x8\n return "
                            "%0, %z : T1"))) == "all_reduce 384");
}

TEST_CASE("A reduction is known through the constraints of a partly manual shard_map",
          "[import][stablehlo]") {
  CHECK(hlo_collectives(hlo_in_shard_map(
            "[{}, {}]", "T8x8",
            cat(R"("stablehlo.all_reduce"(%y) <{)", kHloGroups, R"(}> ({ ^bb0(%p: T, %q: T):
                  %r = stablehlo.add %p, %q : T
                  %s = sdy.sharding_constraint %r <@mesh, []> : T
                  stablehlo.return %s : T }) : (T8x8) -> T8x8)"))) == "all_reduce 384");
}

TEST_CASE("One index of a split dim moves no more than itself", "[import][stablehlo]") {
  CHECK(hlo_collectives(hlo_program(R"(%x: T64x8 S[{"b"}, {}])",
                                    "%0 = stablehlo.slice %x [63:64, 0:8] : (T64x8) -> T1x8\n"
                                    "return %0 : T1x8")) == "all_reduce 48");
  CHECK(hlo_collectives(hlo_program(R"(%x: T64x8 S[{"b"}, {}])",
                                    "%0 = stablehlo.slice %x [0:4, 7:8] : (T64x8) -> T4x1\n"
                                    "return %0 : T4x1")) == "all_reduce 24");
}

TEST_CASE("A convolutional network's gradients split along space", "[import][stablehlo]") {
  constexpr std::string_view kImages =
      R"(%x: T2x32x32x4 S[{}, {"b"}, {}, {}], %g: T2x16x16x4 S[{}, {"b"}, {}, {}])";
  // One row of x comes from a neighbour, and the filter's 144 sums are reduced.
  const std::string sent = hlo_collectives(hlo_program(kImages, R"(
    %0 = stablehlo.convolution(%x, %g) dim_numbers = [f, 0, 1, b]x[i, 0, 1, o]->[0, 1, b, f],
      window = {pad = [[0, 1], [0, 1]], rhs_dilate = [2, 2]} : (T2x32x32x4, T2x16x16x4) -> T3x3x4x4
    return %0 : T3x3x4x4)"));
  CHECK(sent.starts_with("collective_permute 1024"));
  CHECK(sent.ends_with("1024, all_reduce 864"));
  const auto unpool = [&](int window) {
    return hlo_collectives(
        hlo_program(kImages, cat(R"(%z = stablehlo.constant dense<0.0> : T
          %0 = "stablehlo.select_and_scatter"(%x, %g, %z) <{window_strides = array<i64: 1, 2, 2, 1>,
          padding = dense<[[0, 0], [0, )",
                                 window - 2, R"(], [0, 0], [0, 0]]> : tensor<4x2xi64>,
          window_dimensions = array<i64: 1, )",
                                 window, ", 2, 1>}> ", kHloAdds,
                                 " : (T2x32x32x4, T2x16x16x4, T) -> T2x32x32x4\n return %0 : T1")));
  };
  CHECK(unpool(2).empty());
  CHECK(!unpool(3).empty());
}

TEST_CASE("Lookups and custom calls split by their factors", "[import][stablehlo]") {
  CHECK(hlo_collectives(hlo_program(R"(%table: T4096x8 S[{"b"}, {}], %ids: I2x1 S[{}, {}])", R"(
    %0 = "stablehlo.gather"(%table, %ids) <{dimension_numbers = #stablehlo.gather<offset_dims = [1],
      collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>}> : (T4096x8, I2x1) -> T2x8
    %1 = sdy.sharding_constraint %0 <@mesh, [{}, {}]> : T2x8
    return %1 : T2x8)")) == "all_reduce 96");
  const auto custom = [](std::string_view kinds) {
    return hlo_collectives(
        hlo_program(R"(%x: T2x64 S[{}, {"b"}])",
                    cat("%0 = stablehlo.custom_call @mine(%x) {sdy.sharding_rule = "
                        "#sdy.op_sharding_rule<([i, j])->([i]) {i=2, j=64}",
                        kinds,
                        ", custom>} : (T2x64) -> T2\n %1 = sdy.sharding_constraint %0 <@mesh, "
                        "[{}]> : T2\n return %1 : T2")));
  };
  CHECK(custom(" reduction={j}") == "all_reduce 12");
  CHECK(custom("").starts_with("all_"));
  CHECK_FALSE(custom("").starts_with("all_reduce"));
}

TEST_CASE("What XLA cannot split is gathered", "[import][stablehlo]") {
  const std::string top_k =
      hlo_program(R"(%x: T8x64 S[{"b"}, {}])",
                  "%v, %i = chlo.top_k(%x, k = 2) : T8x64 -> (T8x2, I8x2)\n return %v : T8x2");
  CHECK(hlo_collectives(top_k) == "all_gather 1536");
  CHECK(join(import_model(top_k).import_warnings)
            .starts_with("XLA gathers the split operand of the top_k"));

  const auto running_sum = [](std::string_view dims) {
    return hlo_program(
        cat("%x: T8x64 S", dims),
        cat(R"(%z = sdy.constant dense<0.0> : T
               %0 = "stablehlo.reduce_window"(%x, %z) <{window_dimensions = array<i64: 1, 64>,
               padding = dense<[[0, 0], [63, 0]]> : tensor<2x2xi64>}> )",
            kHloAdds, " S", dims, " : (T8x64, T) -> T8x64\n return %z, %0 : T, T8x64"));
  };
  CHECK(hlo_collectives(running_sum(R"([{"a"}, {"b"}])")).starts_with("all_gather 768"));
  CHECK(import_model(running_sum(R"([{"a"}, {"b"}])")).import_warnings.size() == 1);
  CHECK(import_model(running_sum(R"([{"b"}, {}])")).import_warnings.empty());
}

TEST_CASE("GSPMD's shardings are pins", "[import][stablehlo]") {
  const Model model = import_model(R"(module attributes {mhlo.num_partitions = 8 : i32} {
    func.func @main(%x: tensor<8x8xf32> {mhlo.sharding = "{devices=[2,4]<=[8]}"}) {
      %0 = stablehlo.custom_call @Sharding(%x)
        {mhlo.sharding = "{devices=[2,1,4]<=[8] last_tile_dim_replicate}"}
        : (tensor<8x8xf32>) -> tensor<8x8xf32>
      %1 = stablehlo.custom_call @Sharding(%x) {backend_config = "unspecified_dims=[1]",
        mhlo.sharding = "{devices=[2,1,4]<=[8] last_tile_dim_replicate}"}
        : (tensor<8x8xf32>) -> tensor<8x8xf32>
      return %0, %1 : tensor<8x8xf32>, tensor<8x8xf32> } })");
  CHECK(model.mesh.value_or(Mesh()).shape() == Shape{2, 4});
  CHECK(imported_tensor(model, "%x").pinned == DistAttr({{MeshDim(0)}, {MeshDim(1)}}));
  CHECK(imported_tensor(model, "%0").pinned == DistAttr({{MeshDim(0)}, {}}));
  CHECK(imported_tensor(model, "%0").open_mesh_dims.empty());
  CHECK(imported_tensor(model, "%1").open_mesh_dims.contains(MeshDim(1)));
  CHECK(imported_tensor(model, "%1").closed_dims == Axes{0});
}

TEST_CASE("Layers that share a line are told one layout for it", "[import][stablehlo]") {
  // The first product is split by rows, and the rest by columns.
  std::string body = R"(%p0 = stablehlo.dot_general %x, %v, contracting_dims = [1] x [0]
                          : (T64x512, T512x512) -> T64x512 loc("f.py":7:1))";
  std::string results = "%p0";
  for (int i = 1; i <= 12; ++i) {
    append_all(results, ", %p", i);
    append_all(body, "\n%p", i, " = stablehlo.dot_general %y, %w, contracting_dims = [1] x [0]",
               R"( : (T64x512, T512x512) -> T64x512 loc("f.py":7:1))");
  }
  const Program program = plan_program(import_model(hlo_program(
      R"(%x: T64x512 S[{"b"}, {}], %v: T512x512 S[{}, {}], %y: T64x512 S[{}, {}], %w: T512x512 S[{}, {"b"}])",
      cat(body, "\nreturn ", results, " : T1"))));
  const std::vector<Constraint> constraints = constraints_for(program);
  REQUIRE(constraints.size() == 1);
  CHECK(program.layouts[constraints[0].layout] == DistAttr({{}, {MeshDim(1)}}));
  CHECK(judge_observed(program, {{.source = "f.py:7"}}).size() == 1);
  CHECK_THROWS_AS(judge_observed(program, {{.source = "g.py:7"}}), Error);
}

TEST_CASE("A glob names arguments by their paths", "[import][stablehlo]") {
  const Model model = import_model(hlo_program(
      R"x(%a: T4 loc("params['layers'][0]['w']"), %b: T4 loc("params['layers'][0]['b']"),
                      %c: T4 loc("params['layers'][12]['w']"), %d: T4 loc("params['w']"))x",
      "return %a : T4"));
  CHECK(tensors_matching(model, "params['layers'][*]['w']") == std::vector<TensorId>{0, 2});
  CHECK(tensors_matching(model, "params['layers'][0]*") == std::vector<TensorId>{0, 1});
}

TEST_CASE("Layers that nothing marks are laid out as if each were solved", "[import][stablehlo]") {
  const auto chain = [](int products) {
    std::string arguments = "%0: T64x512 S[{}, {}]";
    std::string body;
    for (int i = 1; i <= products; ++i) {
      append_all(arguments, ", %w", i, ": T512x512");
      append_all(body, "%p", i, " = stablehlo.dot_general %", i - 1, ", %w", i,
                 ", contracting_dims = [1] x [0] : (T64x512, T512x512) -> T64x512\n%", i,
                 " = stablehlo.tanh %p", i, " : T64x512\n");
    }
    Model model = import_model(hlo_program(arguments, cat(body, "return %", products, " : T1")));
    for (TensorId id = 1; id <= products; ++id) model.tensors[id].role = TensorRole::kParameter;
    model.roles.add(MeshDim(1), Role::kTensor);
    Size bytes = 0;
    for (const Collective& each : plan_program(model).collectives) bytes += each.bytes;
    return bytes;
  };
  const Size pair = chain(10) - chain(8);
  CHECK(pair > 0);
  CHECK(chain(200) == chain(10) + 95 * pair);
}

TEST_CASE("A broken StableHLO program is refused at its place", "[import][stablehlo]") {
  const std::string program = hlo_program(
      "%x: T4", "%0 = stablehlo.tanh %x : T4\n%1 = stablehlo.add %0, %y : T4\nreturn %1 : T4");
  Location place;
  try {
    import_model(program, {.file = "broken.mlir"});
  } catch (const LocatedError& error) {
    place = error.location();
  }
  CHECK(place.line == 4);
  CHECK(import_refused_with("%y is read before", program));
  CHECK(import_refused_with("its type says [5]",
                            hlo_program("%x: T4", "%0 = stablehlo.tanh %x : T5\nreturn %0 : T5")));
  CHECK(import_refused_with("fixed shapes", hlo_program("%x: tensor<?xf32>", "return %x : T1")));
  CHECK(import_refused_with(
      "nested more than 64",
      hlo_program("%x: T4", "%0 = call @main(%x) : (T4) -> T4\nreturn %0 : T4")));
  CHECK(import_refused_with("as_text", "ML\xEFR\x0d"));
  CHECK(import_refused_with("--observed", "HloModule jit_f"));
  for (std::size_t size = 1; size < program.size(); ++size) {
    CHECK_THROWS_AS(import_model(std::string_view(program).substr(0, size)), Error);
  }
}

TEST_CASE("XLA's collectives are read, and judged by our layout", "[import][stablehlo]") {
  const auto observed = read_compiled_collectives({.text = R"x(HloModule f, num_partitions=8
FileNames
1 "/src/net.py"
FileLocations
1 {file_name_id=1 function_name_id=1 line=7 end_line=9}
StackFrames
1 {file_location_id=1 parent_frame_id=1}
%body (p: f32[8]) -> f32[8] {
  %s = (f32[2,4]{1,0}, f32[8,4]{1,0}) all-gather-start(%p), replica_groups=[2,4]<=[8], metadata={op_name="dot" stack_frame_id=1}
  ROOT %d = f32[8,4]{1,0} all-gather-done(%s)
}
ENTRY %main (p: f32[8]) -> f32[8] {
  %w = (s32[], f32[8]) while(%p), condition=%test, body=%body, backend_config={"known_trip_count":{"n":"3"}}
  %r = (bf16[8]{0}, /*index=1*/bf16[8]{0}) all-reduce(%p, %p), replica_groups=mesh['a'=2,'b'=4] {'b'}, metadata={op_name="jit(f)/(a/add:b/dot)"}
})x"});
  REQUIRE(observed.size() == 2);
  CHECK(cat(name_of(observed[0].kind), ' ', observed[0].bytes, ' ', observed[0].times, ' ',
            observed[0].source) == "all_gather 96 3 net.py:7");
  CHECK(cat(name_of(observed[1].kind), ' ', observed[1].bytes, ' ', observed[1].devices) ==
        "all_reduce 48 4");
  CHECK(observed[1].op == "jit(f)/a/add");

  const Program program =
      plan_program(import_model(hlo_program(R"(%x: T8x4096 S[{}, {"b"}], %w: T4096 S[{"b"}])",
                                            "%0 = stablehlo.dot_general %x, %w, contracting_dims = "
                                            "[1] x [0] : (T8x4096, T4096) -> T8\nreturn %0 : T8")));
  const auto judged = judge_observed(program, observed);
  CHECK_FALSE(judged[0].needed);
  CHECK(judged[1].needed);
  CHECK_THROWS_AS(read_compiled_collectives({.text = "HloModule f\nENTRY %main () -> f32[] {\n"}),
                  LocatedError);
}

}  // namespace
}  // namespace shardlens
