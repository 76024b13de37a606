// The lists of an entry point's dimensions and findings, and what is said of the one that is chosen.

const KINDS = {violations: "Violations", guards: "Guards", branches: "Branches"};

// Within its package, or else only the name, if the path is a whole one.
const shortPath = file => file.replace(file.includes("-packages/") ? /.*-packages\// : /^\/.*\//, "");
// So that no line breaks within a flag.
const unbroken = text => text.split(/(--\S+)/).map((part, i) => i % 2 ? element("span", {class: "flag"}, part) : part);

function frameElement(frame, isCulprit) {
  const title = frame.op ? `${frame.op}${frame.operands ? ` on ${frame.operands}` : ""}` : `${shortPath(frame.file)}:${frame.line} in ${frame.function}`;
  return element("div", {class: `frame ${isCulprit ? "culprit" : ""}`}, element("p", {}, element("small", {title: frame.file}, title)), frame.code && element("pre", {}, frame.code));
}

const section = (title, children) => children?.length > 0 && [element("h3", {}, title), children];
const stacks = (own = [], others = []) => [
  section("Your code", own.map((frame, i) => frameElement(frame, i === own.length - 1))),
  section("The framework", others.map(frame => frameElement(frame, false))),
];

class Inspector {
  constructor(entry) {
    this.entry = entry;
    this.findings = Object.keys(KINDS).flatMap(kind => entry[kind].map(finding => Object.assign(finding, {list: kind})));
    this.graph = new Graph(entry, item => item.items ? this.showModule(item) : this.showCall(item));
    show(byId("index"),
      section("Dimensions", paged(entry.dims, dim => this.link(dim.name, `${dim.source}, ${dim.range}`, () => this.showDim(dim)))),
      Object.entries(KINDS).map(([kind, title]) => section(title, paged(entry[kind], finding => this.findingLink(finding)))));
    if (entry.violations.length) this.showFinding(entry.violations[0]);
    else this.say(element("p", {}, "Choose a dimension to see its path through the model, or a guard to see its line."),
      element("p", {}, element("small", {}, entry.nodes.length ? "In the graph, the arrow keys move, open and close." : "This package holds no graph that can be shown. Report on its model, or on a new .tgx.")));
  }

  say(...children) {
    const details = byId("details"), hadFocus = details.contains(document.activeElement);
    show(details, children);
    details.scrollTop = 0;
    if (hadFocus) details.focus();
  }

  link(title, note, action, style = "") {
    const onclick = ({currentTarget: button}) => {
      for (const other of document.querySelectorAll(".item[aria-current]")) other.removeAttribute("aria-current");
      button.setAttribute("aria-current", true);
      action();
    };
    return element("button", {class: `item ${style}`, onclick}, element("code", {}, title), element("small", {}, note));
  }

  findingLink(finding) {
    const isViolation = finding.list === "violations";
    return this.link((isViolation ? "✕ " : "") + (finding.condition ?? finding.message), finding.origin || finding.reason || "as declared",
      () => this.showFinding(finding), isViolation ? "bad" : "");
  }

  callLink = node => this.link(`${opName(node)}  ${node.types.join("  ")}`, [node.line, node.module].join(" "), () => this.graph.choose(node));
  findingLinks = test => paged(this.findings.filter(test), finding => this.findingLink(finding));

  showDim(dim) {
    const path = this.entry.nodes.filter(node => node.dims.includes(dim.name));
    const startsForm = node => !node.from.some(id => this.entry.nodes[id].types.join() === node.types.join());
    this.graph.follow(dim.name);
    if (path.length) this.graph.reveal(path[0]);
    this.say(element("h2", {}, `The dimension ${dim.name}`), element("p", {}, `From ${dim.source}, ${dim.range}. It is in the results of ${counted(path.length, "call")}.`),
      section("What narrows it", this.findingLinks(finding => finding.dims.includes(dim.name))),
      section("Where its shape changes", paged(path.filter(startsForm), this.callLink)));
  }

  showFinding(finding) {
    const example = Object.entries(finding.counter_example ?? {}).map(([axis, size]) => `${axis} = ${size}`);
    const purposes = {guards: `A call is refused unless this holds${finding.reason ? `: ${finding.reason}` : ""}.`, branches: "The package has both sides of this branch."};
    if (finding.node != null) this.graph.reveal(this.entry.nodes[finding.node]);
    this.say(element("h2", {class: finding.message && "bad"}, finding.message ?? finding.condition), element("p", {}, purposes[finding.list]),
      finding.fix && element("p", {class: "fix"}, element("b", {}, "Fix: "), unbroken(finding.fix)),
      section("Counter-example", example.map(line => element("pre", {}, line))),
      finding.user_stack ? stacks(finding.user_stack, finding.framework_stack) : element("p", {}, finding.origin));
  }

  showCall(node) {
    const {nodes, frames} = this.entry, stack = node.stack.map(number => frames[number]);
    this.say(element("h2", {}, node.op), element("p", {}, node.module), element("pre", {}, node.text),
      section("Gives", node.types.map(type => element("pre", {}, marked(type, this.graph.dim)))),
      section("Needs", this.findingLinks(finding => finding.node === node.id)),
      stacks(stack.filter(frame => !frame.is_library), stack.filter(frame => frame.is_library)),
      section("Takes", paged(node.from.map(id => nodes[id]), this.callLink)),
      section("Is used by", paged(nodes.filter(other => other.from.includes(node.id)), this.callLink)));
  }

  showModule(group) {
    this.say(element("h2", {}, group.path), element("p", {}, counted(group.last - group.first + 1, "call")),
      section("Needs", this.findingLinks(finding => finding.node != null && finding.node >= group.first && finding.node <= group.last)));
  }
}
