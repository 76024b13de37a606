// The views of a package beside its graph. Each gives its elements, or nothing if it has no data.

function bytesText(bytes) {
  const power = Math.min(3, Math.floor(Math.log10(Math.max(bytes, 1)) / 3));
  return `${(bytes / 1000 ** power).toFixed(power ? 1 : 0)} ${["B", "kB", "MB", "GB"][power]}`;
}

// A column is its heading, the content of a row's cell, and a class.
function table(title, columns, rows) {
  const line = row => element("tr", {}, columns.map(([, content, style]) => element("td", {class: style}, content(row))));
  return rows.length > 0 && [element("h2", {}, title), element("table", {},
    element("tr", {}, columns.map(([heading, , style]) => element("th", {class: style}, heading))),
    paged(rows, line, button => element("tr", {}, element("td", {}, button))))];
}

const percent = share => Number.isFinite(share) && share > 0 ? `${(100 * share).toFixed(1)}%` : "";
const bar = share => element("div", {style: `width:${100 * share}%`});

function timeSheet({profile}, entry) {
  if (profile?.entry !== entry) return null;
  const ofPeak = work => percent(work.flops / work.seconds / profile.peak_flops);
  const columns = [
    ["ms", work => (1e3 * work.seconds).toPrecision(3), "number"],
    ["Share", work => percent(work.seconds / profile.seconds), "number"],
    ["", work => bar(work.seconds / profile.seconds), "bar"],
    ["Of peak", ofPeak, "number"],
  ];
  return [
    element("h2", {}, `${(1e3 * profile.seconds).toPrecision(3)} ms a call`),
    element("p", {}, `With ${profile.inputs.join(", ")}. The peak is ${(profile.peak_flops / 1e9).toFixed(0)} GFLOP/s with ${profile.isa}; the call reaches ${ofPeak(profile) || "0%"} of it.`),
    table("By module, with those inside it", [["Module", work => work.name], ...columns], profile.modules),
    table("By line", [["Line", work => work.name], ...columns], profile.lines),
    table("By step", [["Kernel", step => [step.kernel, step.algorithm].filter(Boolean).join(", ")], ["At", step => `${step.line} ${step.module}`], ...columns], profile.steps),
  ];
}

// Time runs to the right. Each slot is a band, as high as its largest tensor.
function memorySheet({memory}, entry) {
  const tensors = memory?.[entry] ?? [], sizes = [], starts = [0];
  if (!tensors.length) return null;
  for (const {slot, bytes} of tensors) sizes[slot] = Math.max(sizes[slot] ?? 0, bytes);
  for (const size of sizes) starts.push(starts.at(-1) + (size ?? 0));
  const total = starts.at(-1), steps = tensors.reduce((most, tensor) => Math.max(most, tensor.last + 1), 0), SIDE = 1000;
  const block = t => shape("rect", {x: SIDE * t.first / steps, width: SIDE * (t.last - t.first + 1) / steps, y: SIDE * (1 - (starts[t.slot] + t.bytes) / total) || 0, height: SIDE * t.bytes / total || 0},
    shape("title", {}, `${bytesText(t.bytes)}: ${t.step}\n${t.origin}`));
  return [
    element("h2", {}, `A workspace of ${bytesText(total)}, at the traced sizes`),
    element("p", {}, `Each block is a tensor, from the step that makes it to the last that reads it, of ${counted(steps, "step")}. Those in one band share their memory.`),
    shape("svg", {class: "plan", viewBox: `0 0 ${SIDE} ${SIDE}`, preserveAspectRatio: "none", role: "img", "aria-label": "The memory plan"}, tensors.map(block)),
    table("The largest tensors", [["Made by", t => t.step], ["At", t => t.origin], ["Size", t => bytesText(t.bytes), "number"]], [...tensors].sort((a, b) => b.bytes - a.bytes)),
  ];
}

function packageSheet({manifest}) {
  if (!manifest) return null;
  const facts = {
    Weights: `${bytesText(manifest.weight_bytes)}, at ${manifest.precision}`,
    "Error against float32": percent(manifest.quantisation?.error),
    Needs: manifest.glibc && [`glibc ${manifest.glibc}`, ...manifest.libraries].join(", "),
    Build: manifest.build_id,
    "Made by": `tgexport ${manifest.provenance.tgexport} with ${manifest.provenance.backend}, from ${manifest.provenance.producer}`,
  };
  const pairs = [["Key", pair => pair[0]], ["Value", pair => pair[1]]];
  return [
    table("The package", pairs, Object.entries(facts).filter(pair => pair[1])),
    table("Your keys", pairs, Object.entries(manifest.metadata ?? {})),
    table("Layers", [["At", l => l.origin], ["Kind", l => l.kind], ["Shape", l => l.shape.join(" × ")], ["Format", l => l.format], ["Its own error", l => percent(l.error), "number"]], manifest.quantisation?.layers ?? []),
  ];
}
