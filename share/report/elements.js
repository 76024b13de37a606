// Making elements. A string is only ever added as text, so nothing of a model's becomes markup.

const byId = id => document.getElementById(id);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else if (value !== undefined) node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

const element = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const shape = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function show(parent, ...children) {
  parent.replaceChildren();
  filled(parent, {}, children);
}

const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// `text`, with each mention of the dimension `dim` marked.
const marked = (text, dim) => dim ? text.split(/(\w+)/).map(word => word === dim ? element("mark", {}, word) : word) : text;

// Its first items, and a button for each further page.
function paged(items, make, wrap = button => button) {
  const PAGE = 100;
  if (items.length <= PAGE) return items.map(make);
  const onclick = () => {
    const rest = paged(items.slice(PAGE), make, wrap);
    more.replaceWith(...rest);
    (rest[0].querySelector("button") ?? rest[0]).focus();
  };
  const more = wrap(element("button", {class: "item", onclick}, `${items.length - PAGE} more…`));
  return [...items.slice(0, PAGE).map(make), more];
}
