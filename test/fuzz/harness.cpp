#include "harness.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "shardlens/explain/explain.hpp"
#include "shardlens/formats/request_json.hpp"
#include "shardlens/json/files.hpp"
#include "shardlens/ops/examples.hpp"
#include "shardlens/run/inference.hpp"
#include "shardlens/run/resharding.hpp"

namespace shardlens::fuzz {
namespace {

Answer checked_answer(const Request& request) {
  Answer answer = infer(request);
  for (int i = 0; i < request.call.input_count(); ++i) {
    if (!request.call.has_input(i)) continue;
    require(is_legal(answer.layouts.inputs[i], request.call.rank(i), request.mesh),
            "an input's layout is legal", request.call.op());
  }
  for (const DistAttr& dist : answer.layouts.outputs) {
    require(is_legal(dist, dist.dims_mapping.size(), request.mesh), "an output's layout is legal",
            request.call.op());
  }
  return answer;
}

void check_written_request(const Request& request, const Answer& answer) {
  std::string text;
  JsonWriter json(text, JsonLayout::kCompact);
  write_request(json, request);
  const JsonDocument document(text);
  require(infer(read_request(document.root())).layouts == answer.layouts,
          "a request that is written and read back has the same answer", text);
}

/// A mutation seldom keeps a gradient's many shapes consistent, so derive one from the call.
void check_gradient(const Request& request) {
  if (operator_of(request.call.signature()).gradient == nullptr) return;
  const Request gradient{request.mesh, gradient_call_of(request.call)};
  explain(gradient, checked_answer(gradient));
}

void check_request(JsonValue document) {
  const Request request = read_request(document);
  allowing_refusal([&] { read_claim(document, request); });
  allowing_refusal([&] { explain(request, infer(request, RuleSet::kPaddle)); });
  check_written_request(request, checked_answer(request));
  check_gradient(request);
}

}  // namespace

void require(bool holds, std::string_view what, std::string_view evidence) {
  if (holds) return;
  std::fputs(cat("It is not true that ", what, ":\n", printable(evidence), '\n').c_str(), stderr);
  std::abort();
}

void allowing_refusal(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    require(!error.message().empty(), "a refusal says why", name_of(error.code()));
  }
}

std::vector<std::string> parts_of(std::string_view text, char separator) {
  std::vector<std::string> parts;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find(separator), text.size());
    parts.emplace_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parts;
}

void check_printing(Format format, const std::function<void(const Console&)>& command) {
  std::string printed;
  const auto print = [&](std::string_view text) { printed += text; };
  const Console console{.format = format, .out = print, .err = print};
  try {
    command(console);
  } catch (const Error& error) {
    print_error(console, error);
  }
  if (format == Format::kJson) {
    require(nlohmann::json::accept(printed), "the output is JSON", printed);
    return;
  }
  for (const std::string& line : parts_of(printed, '\n')) {
    require(printable(line) == line, "the output is printable", line);
  }
}

void check_inference(const BatchInput& input) {
  for (const Format format : {Format::kText, Format::kJson}) {
    check_printing(format, [&](const Console& console) {
      run_batch(input, console, [&](JsonValue document, Reply& reply) {
        if (reply.is_text()) allowing_refusal([&] { check_request(document); });
        return reply_with_inference(document, {}, console, reply);
      });
    });
  }
}

void check_reshards(const BatchInput& input) {
  for (const Format format : {Format::kText, Format::kJson}) {
    check_printing(format, [&](const Console& console) {
      run_batch(input, console, [](JsonValue document, Reply& reply) {
        return reply_with_reshard(document, {}, reply);
      });
    });
  }
}

MemoryFile::MemoryFile(std::string_view content) : descriptor_(::memfd_create("input", 0)) {
  require(write_fully(descriptor_, content) == 0, "the input can be stored", {});
}

MemoryFile::~MemoryFile() { ::close(descriptor_); }

}  // namespace shardlens::fuzz

extern "C" std::size_t LLVMFuzzerMutate(char* data, std::size_t size, std::size_t capacity);

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  shardlens::fuzz::run_one({reinterpret_cast<const char*>(data), size});
  return 0;
}

/// libFuzzer's own mutations try the parser; the target's get past it.
extern "C" std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t capacity,
                                               unsigned seed) {
  if (seed % 2 == 0) return LLVMFuzzerMutate(data, size, capacity);
  return shardlens::fuzz::mutated({data, size}, seed / 2).copy(data, capacity);
}
