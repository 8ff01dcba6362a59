// Builds and updates elements. A string only ever becomes a text node or an attribute's value.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined) node.setAttribute(name, value);
  }
  for (const child of children.flat()) {
    if (child || child === 0) node.append(child);
  }
  return node;
}

export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export const byId = (id) => document.getElementById(id);
export const muted = (...text) => html("span", { class: "muted" }, ...text);

// Text that a user chose. Its direction marks do not reach its neighbours.
export const userText = (text) => html("bdi", { class: "clip", title: text }, text);

export function bar(share, label) {
  return html("progress", { value: share || 0, "aria-label": label });
}

// Each column has a `title`, a function `cell` of a row, and perhaps a `style`.
export function table(columns, rows, whenEmpty) {
  if (rows.length === 0) return html("p", { class: "empty" }, whenEmpty);
  const titles = columns.map(({ title, style }) => html("th", { class: style }, title));
  const cells = (row) => columns.map(({ cell, style }) => html("td", { class: style }, cell(row)));
  return html(
    "table",
    {},
    html("thead", {}, html("tr", {}, titles)),
    html("tbody", {}, rows.map((row) => html("tr", {}, cells(row)))),
  );
}

function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeName !== fresh.nodeName || old.nodeType === Node.TEXT_NODE) {
    old.replaceWith(fresh);
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) old.setAttribute(name, value);
  patchChildren(old, fresh);
}

function patchChildren(old, fresh) {
  const [before, after] = [[...old.childNodes], [...fresh.childNodes]];
  after.forEach((node, i) => (before[i] ? patch(before[i], node) : old.append(node)));
  for (const node of before.slice(after.length)) node.remove();
}

// Changes only what differs, so that an update leaves the focus and selected text alone.
export function show(id, ...children) {
  patchChildren(byId(id), html("div", {}, ...children));
}
