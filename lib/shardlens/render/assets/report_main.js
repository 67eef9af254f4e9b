function showHeader({ title, mesh, ops, tensors }) {
  const devices = mesh.reduce((count, dim) => count * dim.size, 1);
  document.title = `${title} · shardlens`;
  show(byId("title"), title);
  show(byId("subtitle"),
    `${counted(devices, "device")} as `,
    between(mesh.map((dim, index) => [meshDimTags([index]), `=${dim.size}`]), " × "),
    ` · ${counted(ops.length, "operator")} · ${counted(tensors.length, "tensor")}`,
    " · bytes are per device");
}

/** A bar for each set of mesh dims that collectives run over. */
function sharesView(traffic) {
  if (traffic.length === 0) return html("p", { class: "hint" }, "No mesh dim carries traffic");
  const sorted = [...traffic].sort((a, b) => b.bytes - a.bytes);
  return html("div", { class: "share" }, sorted.map(({ mesh_dims: dims, bytes }) => [
    span("", meshDimTags(dims)),
    html("span", {
      class: `meter ${inkOf(dims[0])}`,
      style: `width:${(100 * bytes) / (sorted[0].bytes || 1)}%`,
    }),
    span("number", bytesText(bytes)),
  ]));
}

function showTotals({ totals, collectives, ops }) {
  const tile = (title, ...body) => html("div", { class: "panel" }, html("h2", {}, title), body);
  const figure = (title, bytes, hint) =>
    tile(title, html("p", { class: "figure" }, bytesText(bytes)), html("p", { class: "hint" }, hint));
  const gradients = totals.gradient_bytes;
  const peak = ops[totals.peak_op];
  show(byId("totals"),
    figure("Sent", totals.bytes, `by ${counted(collectives.length, "collective")}`),
    tile("Sent by mesh dim", sharesView(totals.traffic)),
    figure("Parameters", totals.parameter_bytes,
      gradients > 0 ? `and ${bytesText(gradients)} of their gradients` : "held for the whole run"),
    figure("Peak activations", totals.peak_activation_bytes, peak && `at ${peak.name}`));
}

function showWarnings({ warnings, unsupported, ops }) {
  const types = [...new Set(unsupported.map((index) => ops[index].type))].join(", ");
  const replicated = `No rule for ${types}: ${counted(unsupported.length, "operator")} ran replicated.`;
  const all = unsupported.length > 0 ? [replicated, ...warnings] : warnings;
  show(byId("warnings"), all.map((warning) => html("li", {}, warning)));
}

function startReport() {
  linkReport(report);
  showHeader(report);
  showTotals(report);
  showWarnings(report);
  new Graph();
  new Table();
  startMemory();
  startDetail();
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === byId("search")) return;
    event.preventDefault();
    byId("search").focus();
  });
  const most = largest(report.collectives, (collective) => collective.bytes);
  const dearest = report.collectives.find((collective) => collective.bytes === most);
  if (dearest) selection.set(dearest);
}

startReport();
