const MOST_MEMORY_STEPS = 300;

/** Live activation bytes at each operator, as a stepped area with a tick for each collective. */
function startMemory() {
  const { ops, collectives } = report;
  const node = byId("memory");
  const peak = largest(ops, (op) => op.live_bytes);
  const place = (index) => `${(100 * index) / ops.length}%`;
  const cursor = html("div", { class: "cursor" });
  const plot = html("div", { class: "plot" });
  let current = Math.max(0, ops.findIndex((op) => op.live_bytes === peak));

  // Where operators outnumber the steps that can be told apart, a step shows the most of several.
  function chart() {
    const stride = Math.ceil(ops.length / MOST_MEMORY_STEPS);
    let steps = "";
    for (let first = 0; first < ops.length; first += stride) {
      const some = ops.slice(first, first + stride);
      const bytes = largest(some, (op) => op.live_bytes);
      steps += `V${(100 - (100 * bytes) / (peak || 1)).toFixed(2)}h${some.length}`;
    }
    const ticks = collectives.map(({ position }) => `M${position + 0.5} 103v5`).join("");
    return svg("svg", { viewBox: `0 0 ${ops.length} 100`, preserveAspectRatio: "none" },
      svg("path", { class: "area", d: `M0 100${steps}V100` }),
      svg("path", { class: "ticks", d: ticks }));
  }

  function read(index) {
    const op = ops[index];
    const text = `${bytesText(op.live_bytes)} of activations live at ${op.name}`;
    cursor.style.left = place(index + 0.5);
    byId("memory-reading").textContent = text;
    fill(node, { "aria-valuenow": index, "aria-valuetext": text }, []);
  }

  function indexAt(event) {
    const box = plot.getBoundingClientRect();
    const index = Math.floor(((event.clientX - box.left) / box.width) * ops.length);
    return clamp(index, 0, ops.length - 1);
  }

  function onKey(event) {
    const page = Math.ceil(ops.length / 20);
    const step = {
      ArrowRight: 1, ArrowLeft: -1, PageUp: page, PageDown: -page, End: Infinity, Home: -Infinity,
    }[event.key];
    if (step === undefined) return;
    event.preventDefault();
    selection.set(ops[clamp(current + step, 0, ops.length - 1)]);
  }

  if (ops.length === 0) return node.closest("section").remove();
  const turn = ops.findIndex((op) => op.phase === "backward");
  fill(plot, {}, [
    chart(),
    turn > 0 && html("div", { class: "turn", style: `left:${place(turn)}` }, "backward"),
    cursor,
  ]);
  fill(node, {
    "aria-valuemin": 0,
    "aria-valuemax": ops.length - 1,
    keydown: onKey,
    pointermove: (event) => read(indexAt(event)),
    pointerleave: () => read(current),
    click: (event) => selection.set(ops[indexAt(event)]),
  }, [
    html("div", { class: "scale" }, [peak, peak / 2, 0].map((bytes) => span("", bytesText(bytes)))),
    plot,
    html("p", { class: "hint" }, `${counted(ops.length, "operator")} in running order`,
      collectives.length > 0 && ", with a tick at each collective"),
  ]);
  selection.listeners.push((item) => {
    current = item.position ?? current;
    read(current);
  });
  read(current);
}
