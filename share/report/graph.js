// The calls in the order that they run, one to a row, folded by module. Each result runs down a
// rail to the rows that use it. Only the rows in view are in the document.

const ROW = 26, INDENT = 14, LANE = 11, WIDEST_RAILS = 130, ENOUGH_ROWS = 24;

const opName = node => node.op.replace(/^aten\.([^.]+).*/, "$1");

// A group is a run of calls in one module. `first` and `last` are the ids of calls.
function grouped(nodes) {
  const root = {items: [], isOpen: true, depth: -1}, open = [root];
  for (const node of nodes) {
    const path = node.module ? node.module.split(".") : [];
    let shared = 0;
    while (shared < path.length && open[shared + 1]?.name === path[shared]) shared++;
    open.length = shared + 1;
    for (const name of path.slice(shared)) {
      const parent = open.at(-1), group = {name, path: path.slice(0, open.length).join("."), parent, items: [], first: node.id};
      parent.items.push(group);
      open.push(group);
    }
    for (const group of open) group.last = node.id;
    open.at(-1).items.push(Object.assign(node, {parent: open.at(-1), first: node.id, last: node.id}));
  }
  return root;
}

class Graph {
  constructor(entry, onChoice) {
    Object.assign(this, {nodes: entry.nodes, root: grouped(entry.nodes), onChoice, view: byId("rows")});
    this.flags = new Map();
    for (const kind of ["branches", "guards", "violations"])
      for (const finding of entry[kind]) if (finding.node != null) this.flags.set(finding.node, kind);
    this.view.onscroll = window.onresize = () => this.draw();
    this.view.onkeydown = event => this.onKey(event);
    this.layOut();
    for (let closed; (closed = this.rows.filter(row => row.item.items && !row.item.isOpen)).length;) {
      const added = closed.reduce((sum, row) => sum + row.item.items.length, 0);
      if (this.rows.length > ENOUGH_ROWS || added > 8 * ENOUGH_ROWS) break;
      for (const row of closed) row.item.isOpen = true;
      this.layOut();
    }
  }

  // A module that holds one call is shown as that call.
  addRows(group, depth) {
    for (let item of group.items) {
      while (item.items && item.first === item.last) item = item.items[0];
      const row = {item, depth, index: this.rows.length, users: [], types: new Set(item.types), within: group.path};
      this.rows.push(row);
      if (item.isOpen) this.addRows(item, depth + 1);
      else this.rowOf.fill(row, item.first, item.last + 1);
    }
  }

  layOut() {
    this.rows = [];
    this.rowOf = new Array(this.nodes.length);
    this.addRows(this.root, 0);
    for (const node of this.nodes) {
      for (const id of node.from) {
        const maker = this.rowOf[id], user = this.rowOf[node.id];
        if (maker === user) continue;
        if (maker.users.at(-1) !== user) maker.users.push(user);
        for (const type of this.nodes[id].types) maker.types.add(type);
      }
    }
    const ends = [];  // of the rail that each lane has last been given
    for (const row of this.rows.filter(row => !row.item.isOpen)) {
      const free = ends.findIndex(end => end <= row.index);
      row.lane = free < 0 ? ends.length : free;
      ends[row.lane] = row.end = row.users.at(-1)?.index ?? row.index;
    }
    this.lane = Math.min(LANE, WIDEST_RAILS / ends.length);
    this.margin = 22 + ends.length * this.lane;
    byId("canvas").style.height = `${this.rows.length * ROW}px`;
    this.draw();
  }

  callsOf = item => this.nodes.slice(item.first, item.last + 1);
  hasDim = row => [...row.types].some(type => type.split(/\W+/).includes(this.dim));

  rails(first, end) {
    const x = row => 14 + row.lane * this.lane, y = row => (row.index - first + 0.5) * ROW;
    const drawn = this.rows.slice(0, end).filter(row => row.end >= first);
    const attributes = row => ({class: (this.dim ? this.hasDim(row) : row.item === this.chosen) ? "lit" : undefined});
    const turn = (row, user) => `M${x(row)} ${y(user) - ROW / 2}Q${x(row)} ${y(user)} ${x(user)} ${y(user)}`;
    const rail = row => `M${x(row)} ${Math.max(y(row), -ROW)}V${Math.min(row.end - first, end - first) * ROW}` +
      row.users.filter(user => user.index >= first && user.index < end).map(user => turn(row, user)).join("");
    return shape("svg", {width: this.margin, height: (end - first) * ROW, style: `top:${first * ROW}px`, "aria-hidden": true},
      drawn.filter(row => row.users.length).map(row => shape("path", {d: rail(row), ...attributes(row)})),
      drawn.filter(row => row.index >= first).map(row => shape("circle", {cx: x(row), cy: y(row), r: 3.5, ...attributes(row)})));
  }

  rowElement(row) {
    const {item} = row, calls = this.callsOf(item);
    const kinds = new Set(item.isOpen ? [] : calls.map(node => this.flags.get(node.id)));
    const isAside = this.dim && !calls.some(node => node.dims.includes(this.dim));
    const ownName = item.module?.slice(row.within ? row.within.length + 1 : 0);
    return element("div", {
      id: `row${row.index}`, role: "treeitem", class: `row ${item.items ? "module" : ""} ${isAside ? "aside" : ""}`,
      "aria-level": row.depth + 1, "aria-selected": item === this.chosen, "aria-expanded": item.items && !!item.isOpen,
      style: `top:${row.index * ROW}px;padding-left:${this.margin + row.depth * INDENT}px`,
      onclick: () => { this.choose(item); this.toggle(item); },
    },
    element("b", {}, item.items ? item.name : opName(item)),
    element("small", {}, item.items ? counted(calls.length, "call") : item.op.includes(".") ? ownName || item.line : item.text),
    kinds.has("violations") && element("span", {class: "bad"}, "✕ violation"),
    kinds.has("guards") && element("span", {class: "warn"}, "◆ guard"),
    kinds.has("branches") && element("span", {class: "good"}, "◇ branch"),
    element("code", {class: "type"}, marked([...row.types].slice(0, 3).join("  "), this.dim)));
  }

  draw() {
    const first = Math.max(0, Math.floor(this.view.scrollTop / ROW) - 5);
    const end = Math.min(this.rows.length, first + Math.ceil(this.view.clientHeight / ROW) + 10);
    show(byId("canvas"), this.rows.slice(first, end).map(row => this.rowElement(row)), this.rails(first, Math.max(first, end)));
  }

  toggle(item) {
    if (!item.items) return;
    item.isOpen = !item.isOpen;
    this.layOut();
  }

  // Opens the modules around it, and scrolls to it.
  reveal(item) {
    this.chosen = item;
    let hasOpened = false;
    for (let group = item.parent; group; group = group.parent) {
      if (group.isOpen || group.first === group.last) continue;
      hasOpened = group.isOpen = true;
    }
    if (hasOpened) this.layOut();
    const index = this.rows.findIndex(row => row.item === item), top = index * ROW, {view} = this;
    if (top < view.scrollTop || top + ROW > view.scrollTop + view.clientHeight) view.scrollTop = top - view.clientHeight / 2;
    view.setAttribute("aria-activedescendant", `row${index}`);
    this.draw();
  }

  choose(item) {
    this.reveal(item);
    this.onChoice(item);
  }

  follow(dim) {
    this.dim = dim;
    this.draw();
  }

  // The next call after the chosen one that has these words.
  find(words) {
    const start = (this.chosen?.first ?? -1) + 1, wanted = words.toLowerCase();
    const found = [...this.nodes.slice(start), ...this.nodes.slice(0, start)].find(
      node => [node.op, node.module, node.line, node.text].join(" ").toLowerCase().includes(wanted));
    if (found) this.choose(found);
  }

  onKey(event) {
    const at = this.rows.findIndex(row => row.item === this.chosen), item = this.chosen;
    const page = Math.floor(this.view.clientHeight / ROW);
    const steps = {ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, Home: -Infinity, End: Infinity};
    const togglers = ["Enter", " ", item?.isOpen ? "ArrowLeft" : "ArrowRight"];
    const around = this.rows.findLast(row => row.index < at && row.depth < this.rows[at].depth);
    if (event.key in steps && this.rows.length) this.choose(this.rows[Math.min(Math.max(at + steps[event.key], 0), this.rows.length - 1)].item);
    else if (item?.items && togglers.includes(event.key)) this.toggle(item);
    else if (event.key === "ArrowLeft" && around) this.choose(around.item);
    else return;
    event.preventDefault();
  }
}
