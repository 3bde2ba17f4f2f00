// Builds elements. Text only ever becomes text nodes, so nothing that users write is markup.

export const byId = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value === true) node.setAttribute(name, "");
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  node.append(...present(children));
  return node;
}

export const h = (tag, attributes = {}, ...children) =>
  build(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** `key` names what the button does, so that `fill` can tell it from another. */
export const button = (key, text, onclick, attributes = {}) =>
  h("button", { type: "button", "data-key": key, onclick, ...attributes }, text);

export function table(headings, rows) {
  const head = headings.map((heading) => h("th", { scope: "col" }, heading));
  const body = rows.map((cells) =>
    h(
      "tr",
      {},
      cells.map((cell) => h("td", {}, cell)),
    ),
  );
  return h("table", {}, head.length > 0 && h("thead", {}, h("tr", {}, head)), h("tbody", {}, body));
}

/** Hands a file to the browser's downloads. */
export function save(blob, name) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Replaces a node's content, and keeps the focus, what was being typed and what was unfolded. */
export function fill(node, ...children) {
  const made = h("div", {}, children);
  const twin = (old, among = node) =>
    among.querySelector(`[data-key="${CSS.escape(old.dataset.key ?? "")}"]`);
  for (const old of node.querySelectorAll("details[data-key]")) {
    twin(old, made)?.toggleAttribute("open", old.open);
  }
  const fresh = made.childNodes;
  const isSame = (child, place) => child.isEqualNode(node.childNodes[place]);
  if (fresh.length === node.childNodes.length && [...fresh].every(isSame)) return;

  const focused = node.contains(document.activeElement) && document.activeElement;
  const inputs = [...node.querySelectorAll(":is(input, select)[data-key]")];
  node.replaceChildren(...fresh);
  for (const old of inputs.filter((each) => twin(each))) {
    if (old.value !== old.defaultValue) twin(old).value = old.value;
    twin(old).checked = old.checked;
  }
  if (focused) (twin(focused) ?? node).focus({ preventScroll: true });
}
