#include <csignal>
#include <new>

#include "command_line.hpp"
#include "terminal.hpp"

namespace shardlens::app {
namespace {

Status run_program(std::vector<std::string> arguments) {
  Terminal terminal;
  Console console = terminal.console(Format::kText, /*verbose=*/false);
  try {
    const Invocation invocation = parse_command_line(std::move(arguments));
    if (invocation.command == nullptr) {
      console.out(invocation.text);
      return Status::kOk;
    }
    console = terminal.console(invocation.format, invocation.verbose);
    return invocation.command->run(console);
  } catch (const Error& error) {
    print_error(console, error);
  } catch (const std::bad_alloc&) {
    print_error(console, Error(ErrorCode::kLimitExceeded, {}, "There is not enough memory."));
  } catch (const std::exception& fault) {
    print_error(console, Error(ErrorCode::kUnsupported, {},
                               cat("This is a fault in shardlens: ", fault.what(), '.')));
  }
  return Status::kBadInput;
}

}  // namespace
}  // namespace shardlens::app

int main(int argc, char** argv) {
  // Past a limit on file size, a write then fails and is reported, as on a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  return static_cast<int>(shardlens::app::run_program({argv + 1, argv + argc}));
}
