#include "shardlens/run/emission.hpp"

namespace shardlens {

bool print_emitted(EmitTarget target, const Program& program, const Console& console) {
  const Emitted emitted = emit_plan(target, program);
  print_reply(console, [&](Reply& reply) {
    if (reply.is_text()) {
      reply.text += emitted.text;
      return;
    }
    reply.json.begin_object().member("target", name_of(target)).member("text", emitted.text);
    reply.json.key("unexpressed").array(emitted.unexpressed).end_object();
  });
  return emitted.unexpressed.empty();
}

}  // namespace shardlens
