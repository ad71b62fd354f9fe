// Building and updating the document. Strings only ever become text nodes, never markup.

const byId = (id) => document.getElementById(id);
const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** An element: `el("td.words", {title: "…"}, "text", node)`. Absent children are left out. */
function el(kind, ...children) {
  const [name, ...classes] = kind.split(".");
  const isDrawn = ["svg", "path"].includes(name);
  const node = isDrawn ? document.createElementNS("http://www.w3.org/2000/svg", name) : document.createElement(name);
  if (classes.length) node.setAttribute("class", classes.join(" "));
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (value != null) node.setAttribute(key, value);
  }
  node.append(...present(children));
  return node;
}

/** Give an element these children, changing only what differs, so that focus and scrolling stay. */
function show(id, ...children) {
  patch(byId(id), el("div", ...children));
}

function patch(old, fresh) {
  const wanted = [...fresh.childNodes];
  while (old.childNodes.length > wanted.length) old.lastChild.remove();
  wanted.forEach((node, at) => {
    const existing = old.childNodes[at];
    if (!existing) old.append(node);
    else if (existing.isEqualNode(node)) return;
    else if (existing.nodeName !== node.nodeName || !node.attributes) existing.replaceWith(node);
    else {
      for (const name of existing.getAttributeNames()) {
        if (!node.hasAttribute(name)) existing.removeAttribute(name);
      }
      for (const { name, value } of node.attributes) existing.setAttribute(name, value);
      patch(existing, node);
    }
  });
}

/** A message of the monitor's, in which backticks mark settings. */
const prose = (text) => text.split(/`([^`]+)`/).map((piece, at) => (at % 2 ? el("code", piece) : piece));

/** Says what figures rest on, unless that is simply all cases. */
const tag = (basis) => basis && [" ", el("span.tag", basis)];

const heading = (title, remark, basis) => el("h2", title, tag(basis), remark && [" ", el("small", remark)]);

/** A button that changes the selection; main.js listens for it. */
const chooser = (kind, change, text, pressed) =>
  el(kind, { "data-choose": JSON.stringify(change), "aria-pressed": pressed }, text);

/** A count of wrong cases opens them, unless it is weighted or estimated, or this is a saved report. */
function casesLink({ data }, basis, change, text, number) {
  const isOfCases = !data.backtest && data.wrong_counts && number > 0 && (!basis || basis === "labeled only");
  return isOfCases ? el("button.link", { "data-choose": JSON.stringify({ taken_for: null, ...change }), "data-reveal": "cases" }, text) : text;
}

const scrolling = (name, content) =>
  el("div.scroll", { tabindex: 0, role: "group", "aria-label": name }, content);

/** Lets a cell's names wrap after an underscore or a slash, and inside a word only if that is very long. */
function wrapping(cell) {
  for (const node of [cell, ...cell.querySelectorAll("*")].flatMap((parent) => [...parent.childNodes]).filter((child) => child.data)) {
    const pieces = node.data.split(/(?<=[_/])/);
    if (pieces.some((piece) => /\S{20}/.test(piece))) cell.classList.add("long");
    if (pieces.length > 1) node.replaceWith(...pieces.flatMap((piece) => [el("wbr"), piece]).slice(1));
  }
  return cell;
}

/** A header is its text, or {text, sort, order}. One that ends in "<" is of words, and in "?" not needed on a phone. */
function list(name, headers, rows) {
  const textOf = (header) => header.text ?? header;
  const kinds = headers?.map(textOf).map((text) => (/<\??$/.test(text) ? ".words" : "") + (text.endsWith("?") ? ".spare" : "")) ?? [];
  // Chromium repeats a header on later pages only if it has no button.
  const head = headers?.map((header, at) => {
    const text = textOf(header).replace(/<?\??$/, "");
    return el(`th${kinds[at]}`, { scope: "col", "aria-sort": header.order }, header.sort && !isPrinting() ? chooser("button.link", { sort: header.sort }, text) : text);
  });
  const cell = (content, at) =>
    wrapping(at ? el(`td${kinds[at] ?? ""}`, [content]) : el("th", { scope: "row" }, [content]));
  const body = rows.map((row) => el(row.chosen ? "tr.chosen" : "tr", (row.cells ?? row).map(cell)));
  return scrolling(name, el("table.list", head && el("thead", el("tr", head)), el("tbody", body)));
}

const lastOrders = new Map();

/** The items in their order, or in the last one while the reader's focus or pointer is among them. */
function steady(id, context, items, keyOf) {
  const last = lastOrders.get(id);
  const place = (item) => last.places.get(keyOf(item)) ?? last.places.size;
  const isHeld = last?.context === context && byId(id).querySelector("tbody:focus-within, tbody:hover");
  const ordered = isHeld ? items.toSorted((a, b) => place(a) - place(b)) : items;
  lastOrders.set(id, { context, places: new Map(ordered.map((item, at) => [keyOf(item), at])) });
  return ordered;
}

/** A bar from `low` to `high` on a scale of 0 to 1, with a mark to compare it with. */
const gauge = (low, high, mark, isBad) =>
  el(isBad ? "span.gauge.bad" : "span.gauge", { style: `--mark:${100 * mark}%`, "aria-hidden": true },
    el("i", { style: `left:${100 * low}%;width:${100 * (high - low)}%` }));

const MOST_ON_PAPER = 60;
const isPrinting = () => document.documentElement.classList.contains("paper");

/** The first rows of a long list, and a button for the rest. */
function abridged(name, rows, most, wanted) {
  const isOpen = wanted.more === name;
  if (isPrinting() && !isOpen) {
    return [rows.slice(0, MOST_ON_PAPER), rows.length > MOST_ON_PAPER && el("p.muted", `The first ${MOST_ON_PAPER} of ${count(rows.length)}.`)];
  }
  if (rows.length === most + 1) return [rows];
  const text = isOpen ? "Show fewer" : `Show all ${count(rows.length)}`;
  const button = rows.length > most && el("p.screen", chooser("button.link", { more: isOpen ? null : name }, text));
  return [isOpen ? rows : rows.slice(0, most), button];
}
