// Views are plain descriptions, and drawing changes only what differs, so focus and selection outlast
// a poll. A string always becomes a text node: nothing here parses markup.

const SVG = "http://www.w3.org/2000/svg";
const roots = new Map();
const drawn = new WeakMap();
let isDue = false;

/** Describes an element: `h("a.button", { href }, "Open")`. A `key` follows it as siblings move. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const props = children[0]?.constructor === Object ? children.shift() : {};
  const names = [...classes, props.class].filter(Boolean).join(" ");
  return new View(tag, { ...props, class: names || null }, children);
}

class View {
  constructor(tag, props, children) {
    Object.assign(this, { tag, props, children });
  }
}

/** Keeps `element` filled with what `view()` describes, for as long as it is in the document. */
export function mount(element, view) {
  roots.set(element, view);
  drawChildren(element, [view()]);
}

/** Event handlers need not call it. */
export function redraw() {
  if (isDue) return;
  isDue = true;
  queueMicrotask(() => {
    isDue = false;
    for (const [element, view] of roots) {
      if (element.isConnected) drawChildren(element, [view()]);
      else roots.delete(element);
    }
  });
}

/** Gives each child with its position, which a sibling that is left out does not shift. */
function* flatten(children, path = "") {
  for (const [index, child] of children.entries()) {
    if (Array.isArray(child)) yield* flatten(child, `${path}${index}.`);
    else if (child != null && child !== false && child !== "") yield [child, path + index];
  }
}

function drawChildren(parent, children) {
  const unused = new Set(parent.childNodes);
  const byKey = new Map([...unused].map((node) => [drawn.get(node)?.key, node]));
  const nodes = [];
  for (const [child, position] of flatten(children)) {
    const { tag = "#text", props = {} } = child instanceof View ? child : {};
    const key = props.key == null ? `${tag} ${position}` : `${tag}=${props.key}`;
    const node = unused.delete(byKey.get(key)) ? byKey.get(key) : create(tag, parent);
    if (child instanceof View) drawElement(node, child);
    else if (node.data !== String(child)) node.data = child;
    drawn.set(node, { key, props });
    nodes.push(node);
  }
  for (const node of unused) node.remove();
  arrange(parent, nodes);
}

function create(tag, parent) {
  if (tag === "#text") return document.createTextNode("");
  const isSvg = tag === "svg" || parent.namespaceURI === SVG;
  return isSvg ? document.createElementNS(SVG, tag) : document.createElement(tag);
}

function drawElement(element, { props, children }) {
  const before = drawn.get(element)?.props ?? {};
  for (const name of Object.keys({ ...before, ...props })) {
    const value = props[name];
    if (name === "key" || name === "value" || value === before[name]) continue;
    if (name.startsWith("on")) element[name] = value ? redrawing(value) : null;
    else if (value == null || value === false) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : value);
  }
  drawChildren(element, children);
  // After the children, because a select needs its options.
  if (props.value != null && element.value !== props.value) element.value = props.value;
}

function redrawing(handler) {
  return (event) => {
    const result = handler(event);
    redraw();
    if (result instanceof Promise) result.finally(redraw);
  };
}

/** Moving a node drops its focus and selection, so the others move round such a one. */
function arrange(parent, nodes) {
  if (nodes.every((node, index) => node === parent.childNodes[index])) return;
  const holding = (inner) => nodes.find((node) => node.contains(inner));
  const fixed = parent.firstChild && (holding(document.activeElement) ?? holding(getSelection().anchorNode));
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next || node === fixed) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}
