// Puts the page together.

const data = JSON.parse(byId("data").textContent);

// All that a bare library knows of an entry point.
function fromManifest(entry) {
  const finding = rule => ({...rule, dims: rule.condition.split(/\W+/)});
  return {
    name: entry.name, nodes: [], violations: [], guards: entry.guards.map(finding), branches: (entry.branches ?? []).map(finding),
    dims: entry.dims.map(dim => ({...dim, range: `in ${dim.min ?? ""}..${dim.max ?? ""}`})),
  };
}

const entries = data.entries ?? (data.manifest?.entries?.length ? data.manifest.entries : [data.manifest].filter(Boolean)).map(fromManifest);
let inspector;

function showEntry(index) {
  const sheets = {Time: timeSheet, Memory: memorySheet, Package: packageSheet};
  const tab = (title, content) => element("button", {
    onclick: ({currentTarget}) => {
      for (const button of byId("tabs").children) button.setAttribute("aria-current", button === currentTarget);
      byId("model").hidden = !!content;
      byId("sheet").hidden = !content;
      if (content) show(byId("sheet"), content);
      else inspector?.graph.draw();
    },
  }, title);
  const others = Object.entries(sheets).map(([title, make]) => [title, make(data, index)]).filter(([, content]) => content);
  show(byId("tabs"), tab("Graph"), others.map(pair => tab(...pair)));
  byId("tabs").firstChild.click();
  inspector = new Inspector(entries[index]);
}

function start() {
  const violations = entries.flatMap(entry => entry.violations).length, calls = entries.reduce((sum, entry) => sum + entry.nodes.length, 0);
  const verdict = data.error ? "It failed" : violations ? counted(violations, "violation") : "Every constraint holds";
  document.title = byId("title").textContent = data.title;
  show(byId("verdict"), element("b", {class: data.error || violations ? "bad" : "good"}, verdict), calls > 0 && ` · ${counted(calls, "call")}`);
  Object.assign(byId("error"), {hidden: !data.error, textContent: data.error ?? ""});
  byId("model").hidden = !entries.length;
  if (!entries.length) return;

  const chooser = byId("entry"), first = Math.max(entries.findIndex(entry => entry.violations.length), data.profile?.entry ?? 0);
  show(chooser, entries.map(entry => element("option", {}, entry.name)));
  Object.assign(chooser, {hidden: entries.length < 2, selectedIndex: first, onchange: () => showEntry(chooser.selectedIndex)});
  showEntry(first);
  byId("search").onkeydown = event => { if (event.key === "Enter") inspector.graph.find(event.target.value); };
  document.onkeydown = event => {
    if (event.key === "Escape") inspector.graph.follow(null);
    if (event.key !== "/" || event.target === byId("search")) return;
    byId("search").focus();
    event.preventDefault();
  };
}

start();
