#include "shardlens/run/check.hpp"

#include "support/catch.hpp"
#include "support/scratch.hpp"

namespace shardlens {
namespace {

/// `x` is [4, 6], owes a max on mp, and gives an output of [24].
std::string flatten_request(std::string_view name, std::string_view mapping = "[0, -1]",
                            std::string_view more = {}) {
  return cat(
      R"({"name": ")", name, R"(", "op": "flatten", "attrs": {"start_axis": 0, "stop_axis": 1},)",
      R"("mesh": {"shape": [2, 2], "dim_names": ["dp", "mp"]}, "inputs": [{"shape": [4, 6],)",
      R"("partial_status": {"mp": "max"}, "dims_mapping": )", mapping, "}]", more, "}\n");
}

/// What is printed, and then the exit status.
std::string check_output(const std::string& path, const CheckOptions& options = {}) {
  CapturedConsole captured(Format::kText);
  const Status status = run_check({.paths = {path}}, options, captured.console);
  return cat(captured.out, "status ", static_cast<int>(status));
}

std::string check_expecting(std::string_view expect, std::string_view mapping = "[0, -1]") {
  ScratchFolder folder;
  return check_output(
      folder.write("a.json", flatten_request("a", mapping, cat(", \"expect\": ", expect))));
}

constexpr const char* kOnePassed = "1 passed, 0 failed\nstatus 0";

TEST_CASE("Only what an expect writes is compared", "[check]") {
  CHECK(
      check_expecting(GENERATE(
          "{}", R"({"error": false})", R"({"inputs": [null], "outputs": []})",
          R"({"outputs": [{"shape": [24], "local_shape": [12], "dims_mapping": ["dp"]}]})",
          R"({"inputs": [{"dims_mapping": [[0], null], "dtype": "FP32"}]})",
          R"({"outputs": [{"partial_status": [1]}]})",
          R"({"outputs": [{"partial_status": {"mp": "max"}}]})",
          R"json({"op": "flatten", "trace": ["out[0] = Flatten(InputDim(0), InputDim(1))"]})json")) ==
      kOnePassed);
  CHECK(check_expecting(GENERATE(R"({"error": true})", R"({"error": "invalid_layout"})",
                                 R"({"error": {"where": "/inputs/0/dims_mapping/1"}})"),
                        "[0, 0]") == kOnePassed);
}

TEST_CASE("Each kind of unmet expectation fails", "[check]") {
  const std::string expect = GENERATE(
      R"({"error": true})", R"({"outputs": [{"shape": [12]}]})",
      R"({"outputs": [{"dims_mapping": [7]}]})", R"({"outputs": [{"partial_status": {}}]})",
      R"({"outputs": [{"partial_status": []}]})",
      R"({"outputs": [{"partial_status": {"1": "sum"}}]})", R"({"outputs": [{"dtype": "int8"}]})",
      R"({"outputs": [null, {"shape": [24]}]})", R"({"dev_matrix": [2, 2]})", R"({"trace": []})");
  CAPTURE(expect);
  CHECK_THAT(check_expecting(expect), has_text("0 passed, 1 failed\nstatus 1"));
}

TEST_CASE("An absent tensor may be expected as an empty dist attr", "[check]") {
  const auto expecting = [](std::string_view mapping) {
    ScratchFolder folder;
    return check_output(folder.write(
        "a.json", cat(R"({"op": "layer_norm", "mesh": [2], "inputs": [{"shape": [4, 6]}],)",
                      R"("expect": {"inputs": [null, {"partial_status": {}, "dims_mapping": )",
                      mapping, "}]}}")));
  };
  CHECK(expecting("[]") == kOnePassed);
  CHECK_THAT(expecting("[-1]"), has_text("status 1"));
}

TEST_CASE("A value that is too long to read is cut short", "[check]") {
  const std::string sizes = join(std::vector<int>(500, 7));
  const std::string output = check_expecting(cat(R"({"dev_matrix": [)", sizes, "]}"));
  CHECK_THAT(output, has_text("7, ... (a list of 500; --format json has it all)"));
  CHECK(output.size() < sizes.size());
}

TEST_CASE("A failure says what differs", "[check]") {
  CHECK_THAT(
      check_expecting(R"({"outputs": [{"dims_mapping": [-1]}]})"),
      has_text("a.json:1 \"a\": The result differs from \"expect\".\n"
               "  /outputs/0/dims_mapping (out)\n    - expected [-1]\n    + found    [0]\n"));
  CHECK_THAT(check_expecting("{}", "[0, 0]"), has_text("uses dp twice") && has_text("status 1"));
  CHECK_THAT(check_expecting(R"({"error": "io"})", "[0, 0]"), has_text("status 1"));
}

TEST_CASE("A mistyped expect is bad input, not a pass", "[check]") {
  CHECK_THAT(check_expecting(GENERATE(R"({"output": []})", R"({"inputs": [{"dim_mapping": []}]})")),
             has_text("Did you mean") && has_text("status 2"));
}

TEST_CASE("A golden file holds results until they are updated", "[check]") {
  ScratchFolder folder;
  const std::string a = flatten_request("a");
  const std::string refused =
      flatten_request("refused", "[0, 0]", R"(, "expect": {"error": true})");
  const std::string path = folder.write("r.jsonl", a + refused);
  CHECK_THAT(check_output(folder.write("new.json", a)),
             has_text("nothing to compare") && has_text("status 1"));
  CHECK_THAT(check_output(path, {.update = true}), has_text("wrote ") && has_text("status 0"));
  CHECK(read_text_file(path) == a + refused);
  CHECK_THAT(read_text_file(folder.path("r.golden.json")),
             !has_text("trace") && !has_text("message"));
  CHECK(check_output(path, {.update = true}) == "2 passed, 0 failed\nstatus 0");

  folder.write("r.jsonl", refused + a);
  CHECK(check_output(path) == "2 passed, 0 failed\nstatus 0");
  folder.write("r.jsonl", flatten_request("new") + a + refused);
  CHECK_THAT(check_output(path), has_text("no result for it") && has_text("2 passed, 1 failed"));
  folder.write("r.jsonl", a);
  CHECK_THAT(check_output(path), has_text("1 result with no request") && has_text("status 1"));
  folder.write("r.jsonl", flatten_request("a", "[-1, -1]") + refused);
  CHECK_THAT(check_output(path),
             has_text("- expected [0]\n    + found    [-1]") && has_text("status 1"));
}

TEST_CASE("Wording is compared only where a golden file holds it", "[check]") {
  ScratchFolder folder;
  const std::string path = folder.write("r.json", flatten_request("a"));
  check_output(path, {.update = true, .wording = true});
  CHECK(check_output(path) == kOnePassed);
  std::string golden = read_text_file(folder.path("r.golden.json"));
  folder.write("r.golden.json", golden.replace(golden.find("Flatten("), 7, "Merge"));
  CHECK_THAT(check_output(path), has_text("/trace/0") && has_text("status 1"));
}

TEST_CASE("A new collective in a graph shows in its diff", "[check]") {
  ScratchFolder folder;
  folder.write("model.json", R"({"tensors": {"x": {"shape": [4, 4]}}, "outputs": ["y"],
    "ops": [{"op": "softmax", "inputs": ["x"], "outputs": ["y"]}]})");
  const auto plan = [&](std::string_view mapping) {
    folder.write("a.plan.json",
                 cat(R"({"model": "model.json", "mesh": [2], "shard": {"x": )", mapping, "}}"));
  };
  folder.write("move.json", R"({"mesh": [2], "shape": [4], "from": {}, "to": {}})");
  plan("[0, -1]");
  check_output(folder.root(), {.update = true});
  CHECK(check_output(folder.root()) == kOnePassed);
  plan("[-1, 0]");
  CHECK_THAT(check_output(folder.root()),
             has_text("2 collectives gained, 0 lost.") && has_text("0 passed, 1 failed"));
}

TEST_CASE("A broken request leaves its golden file as it was", "[check]") {
  ScratchFolder folder;
  const std::string golden = folder.write("r.golden.json", "as it was");
  const std::string broken =
      GENERATE(as<std::string>(), "{", R"({"op": "flaten"})", flatten_request("typo", "[0, 0]"));
  const std::string path = folder.write("r.jsonl", flatten_request("a") + broken);
  CHECK_THAT(check_output(path, {.update = true}), has_text("status 2"));
  CHECK(read_text_file(golden) == "as it was");
}

TEST_CASE("Results are matched to requests in any order, and each only once", "[check]") {
  ScratchFolder folder;
  const std::string split = flatten_request("", "[0, -1]");
  const std::string whole = flatten_request("", "[-1, -1]");
  // More than a spool keeps in memory.
  std::string forwards;
  std::string backwards;
  for (int i = 0; i < 40; ++i) {
    const std::string request = flatten_request(cat(i, std::string(40'000, 'n')));
    forwards += request;
    backwards.insert(0, request);
  }
  const std::string path = folder.write("r.jsonl", split + forwards + whole);
  check_output(path, {.update = true});
  folder.write("r.jsonl", backwards + split + whole);
  CHECK(check_output(path) == "42 passed, 0 failed\nstatus 0");
  folder.write("r.jsonl", split + forwards + whole + whole);
  CHECK_THAT(check_output(path), has_text("no result for it") && has_text("42 passed, 1 failed"));
  folder.write("r.jsonl",
               flatten_request("new") + split + flatten_request("newer") + backwards + whole);
  CHECK_THAT(check_output(path), has_text("42 passed, 2 failed"));
  folder.write("r.jsonl", "{\n" + forwards + whole);
  CHECK_THAT(check_output(path), has_text("41 passed, 1 failed"));
}

TEST_CASE("A field that a golden file lacks is compared only if its absence is an answer",
          "[check]") {
  ScratchFolder folder;
  const std::string path = folder.write(
      "r.json", R"({"op": "relu", "mesh": [2], "inputs": [{"shape": [4], "dtype": "int8"}]})");
  const auto against = [&](std::string_view output) {
    folder.write("r.golden.json",
                 cat(R"({"results": [{"outputs": [)", output, R"(]}], "format_version": 1})"));
    return check_output(path);
  };
  CHECK(against(R"({"shape": [4], "dtype": "int8"})") == kOnePassed);
  CHECK_THAT(against(R"({"shape": [4]})"), has_text("/outputs/0/dtype") && has_text("status 1"));
  CHECK_THAT(against(R"({"dtype": "int8", "gone": 1})"), has_text("status 1"));
  CHECK_THAT(against(""), has_text("status 1"));
  CHECK_THAT(against("{,}"), has_text("r.golden.json:1:28") && has_text("status 2"));
}

TEST_CASE("A claim must have the verdict that is expected, by default sound", "[check]") {
  const auto claiming = [](std::string_view kind, std::string_view more = {},
                           const CheckOptions& options = {}) {
    ScratchFolder folder;
    const std::string claim =
        cat(R"(, "claim": {"outputs": [{"dims_mapping": [0], "partial_status": {"1": ")", kind,
            "\"}}]}", more);
    return check_output(folder.write("a.json", flatten_request("a", "[0, -1]", claim)), options);
  };
  CHECK(claiming("max") == kOnePassed);
  CHECK(claiming("sum", R"(, "expect": {"verdict": "wrong"})") == kOnePassed);
  CHECK_THAT(claiming("sum"), has_text("The claim is wrong.") && has_text("status 1"));
  CHECK_THAT(claiming("sum", R"(, "expect": {})"), has_text("status 1"));
  CHECK_THAT(claiming("sum", "", {.update = true}), has_text("status 1"));
  CHECK_THAT(claiming("max", R"(, "expect": {"verdict": "wrong"})"), has_text("status 1"));
  CHECK_THAT(claiming("max", R"(, "expect": {"verdict": "right"})"), has_text("status 2"));
  CHECK(check_expecting(R"({"verdict": "sound"})") == kOnePassed);
  CHECK_THAT(check_expecting(R"({"verdict": "wrong"})"), has_text("The answer is sound."));
}

TEST_CASE("A mistyped key does not get a file passed over", "[check]") {
  ScratchFolder folder;
  folder.write("a.json", flatten_request("a", "[0, -1]", R"(, "expect": {})"));
  const auto [name, text] = GENERATE(table<std::string, std::string>({
      {"b.json", R"({"ops": "relu", "mesh": [2], "inputs": [{"shape": [4]}]})"},
      {"b.json", R"({"modle": "m.json", "mesh": [2], "shard": {}})"},
      {"b.plan.json", R"({"modle": "m.json", "mesh": [2]})"},
      {"b.json", R"({"mseh": [2], "tensors": {}, "ops": []})"},
      {"b.json", R"({"mesh": [2], "shpae": [4], "from": {}, "to": {}})"},
  }));
  folder.write(name, text);
  CHECK_THAT(check_output(folder.root()), has_text("Did you mean") && has_text("status 2"));
}

TEST_CASE("A golden file that nothing is compared with fails", "[check]") {
  ScratchFolder folder;
  folder.write("a.json", flatten_request("a"));
  const std::string path = folder.write("b.json", flatten_request("b"));
  check_output(folder.root(), {.update = true});
  const std::string golden = read_text_file(folder.path("b.golden.json"));
  const CheckOptions options{.update = GENERATE(false, true)};
  const auto one_failed = has_text("1 passed, 1 failed\nstatus 1");

  folder.write("b.json", R"({"mesh": [2], "shard": {}})");
  CHECK_THAT(check_output(folder.root(), options),
             one_failed && has_text("nothing that `check` takes"));
  std::filesystem::rename(path, folder.path("b.txt"));
  CHECK_THAT(check_output(folder.root(), options), one_failed && has_text("leaves out \"b.txt\""));
  std::filesystem::remove(folder.path("b.txt"));
  CHECK_THAT(check_output(folder.root(), options), one_failed && has_text("no file of requests"));
  CHECK(read_text_file(folder.path("b.golden.json")) == golden);
}

TEST_CASE("An update never takes another file's golden file", "[check]") {
  ScratchFolder folder;
  const std::string first = folder.write("r.v1", flatten_request("a"));
  folder.write("r.md", "# Notes");
  CHECK_THAT(check_output(first, {.update = true}), has_text("status 0"));
  const std::string golden = read_text_file(folder.path("r.golden.json"));
  CHECK_THAT(check_output(folder.write("r.v2", flatten_request("b")), {.update = true}),
             has_text("share") && has_text("status 2"));

  const std::string target = GENERATE("r.golden.json", "r.v1");
  std::filesystem::create_symlink(target, folder.path("s.golden.json"));
  CHECK_THAT(check_output(folder.write("s.json", flatten_request("s")), {.update = true}),
             has_text("Remove the link") && has_text("status 2"));
  CHECK(read_text_file(folder.path("r.golden.json")) == golden);
  CHECK(read_text_file(first) == flatten_request("a"));
}

TEST_CASE("What version 0.1 wrote still passes", "[check]") {
  const std::string folder = SHARDLENS_SOURCE_DIR "/test/released";
  CapturedConsole captured(Format::kText);
  run_check({.paths = {folder, folder + "/one.request"}}, {}, captured.console);
  CHECK(captured.out == "10 passed, 0 failed\n");
}

TEST_CASE("A golden file that cannot be trusted is bad input", "[check]") {
  ScratchFolder folder;
  const std::string path = folder.write("r.json", flatten_request("a"));
  folder.write("r.golden.json", R"({"format_version": 2, "results": []})");
  CHECK_THAT(check_output(path), has_text("has format 2") && has_text("status 2"));
  std::filesystem::remove(folder.path("r.golden.json"));
  std::filesystem::create_symlink(path, folder.path("r.golden.json"));
  CHECK_THAT(check_output(path, {.update = true}), has_text("link") && has_text("status 2"));
  CHECK(read_text_file(path) == flatten_request("a"));
  std::filesystem::remove(folder.path("r.golden.json"));
  folder.write("r.jsonl", flatten_request("b"));
  CHECK_THAT(check_output(path, {.update = true}), has_text("share") && has_text("status 2"));
}

}  // namespace
}  // namespace shardlens
