#include "shardlens/run/show.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include "command.hpp"
#include "common_options.hpp"

namespace shardlens::app {
namespace {

class ShowCommand : public Command {
 public:
  void declare(Options& options) override {
    requests_.declare(options);
    declare_rules(options, settings_.rules);
    options.integer("--device", settings_.device, "Say what the device with this process id holds");
    options.text("--svg", "FILE", settings_.svg_path,
                 "Also write a picture; - prints it in place of the results");
    options.integer("--width", width_, "Columns to fit (default: the terminal's, or 80)", 20, 1000);
  }

  Status run(const Console& console) override {
    winsize window{};
    if (::ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0) {
      settings_.width = window.ws_col;
    }
    settings_.width = width_.value_or(settings_.width);
    return run_show(requests_.input(), console, settings_);
  }

 private:
  RequestOptions requests_;
  ShowSettings settings_;
  std::optional<int> width_;
};

const Registered<ShowCommand> kShowCommand(
    {.name = "show",
     .summary = "Draw which device holds which part of each tensor",
     .examples = "shardlens show --mesh dp=2,mp=3 --input 8,12:dp,mp\n"
                 "shardlens show samples/reshape.json --device 4\n"
                 "shardlens show samples/reshape.json --svg reshape.svg"});

}  // namespace
}  // namespace shardlens::app
