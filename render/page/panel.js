// The panel, which tells all about the chosen node, and the cards that stand out beside it.
const maxListed = 2000;
// opener is the element that gets the keyboard back when the panel closes.
let chosen = -1, found = null, opener = null;

// Everything from the plan goes into the page through this, as text.
function add(parent, tag, text, className) {
  const el = parent.appendChild(document.createElement(tag));
  if (text) el.textContent = text;
  if (className) el.className = className;
  return el;
}
const nameOf = (id, sheet) => (nodes[id].release && nodes[id].sheet !== sheet ? `${nodes[id].release}: ` : "") + nodes[id].label;
const where = (test) => [...nodes.keys()].filter((id) => test(nodes[id]));
const blockedBy = (id) => where((n) => n.blockers?.includes(id));
// sequelsOf gives the failure plan and the rollback that followed a node's failure.
function sequelsOf(id) {
  const { outcome, sequel, sheet, opens } = nodes[id];
  return (outcome === "failed" || outcome === "cancelled") && !sequel ? where((n) => n.sequel && n.sheet === (opens ?? sheet)) : [];
}

function highlight() {
  const cards = (ids) => new Set(ids.flatMap((id) => [id, nodes[id].card]));
  // In an overview, a release stands for what is found in it.
  const sheetsFound = new Set(found?.map((id) => nodes[id].sheet));
  const hits = cards(chosen < 0 && found ? [...found, ...where((n) => sheetsFound.has(n.opens))] : []);
  const own = cards(chosen < 0 ? [] : [chosen]), near = new Set(own);
  const affected = cards(chosen < 0 ? [] : [...blockedBy(chosen), ...sequelsOf(chosen), ...(nodes[chosen].blockers ?? [])]);
  for (const e of data.edges) if (own.has(e.from) || own.has(e.to)) near.add(e.from).add(e.to);
  const narrowed = chosen >= 0 || found !== null;
  for (const { el, id } of sheet.cards) {
    el.classList.toggle("faint", narrowed && !near.has(id) && !affected.has(id) && !hits.has(id));
    el.classList.toggle("chosen", own.has(id));
    el.classList.toggle("affected", affected.has(id) && !own.has(id));
    el.classList.toggle("found", hits.has(id));
  }
  for (const { el, ends } of sheet.lines) {
    const between = ends.some((id, i) => i % 2 === 1 && affected.has(id) && affected.has(ends[i - 1]));
    el.classList.toggle("faint", narrowed && !between && !ends.some((id) => own.has(id)));
  }
}

function part(title, items, tag, each) {
  if (!items?.length) return;
  add(panel, "h3", title);
  const list = add(panel, tag);
  for (const item of items.slice(0, maxListed + 1)) each(list, item);
  if (items.length > maxListed + 1) add(panel, "p", `and ${items.length - maxListed - 1} more`, "muted");
}
function link(list, id, note) {
  const item = add(list, "li");
  add(item, "button", nameOf(id, nodes[chosen].opens ?? nodes[chosen].sheet), "link").onclick = () => go(id);
  add(item, "span", ` ${note}`, "muted");
  return item;
}
const links = (title, ids) => part(title, ids?.filter((id) => !nodes[id].unlisted && nodes[id].card >= 0), "ul", (list, id) => link(list, id, nodes[id].status));
function neighbours(title, edges, end) {
  part(title, edges, "ul", (list, e) => {
    const item = link(list, e[end], (e.origin === "structural" ? "order of the run" : e.origin) + (e.implied ? ", implied by a longer path" : ""));
    for (const reason of e.reasons) {
      add(item, "div", reason.text);
      add(item, "small", reason.source, "muted");
    }
  });
}
function fillPanel(id) {
  const node = nodes[id];
  add(panel, "button", "Close", "close").onclick = closePanel;
  add(panel, "h2", node.label);
  const facts = add(panel, "dl");
  for (const [name, value] of node.facts ?? []) {
    add(facts, "dt", name);
    add(facts, "dd", value);
  }
  if (node.opens) add(add(panel, "p"), "button", "Show its objects").onclick = () => openSheet(node.opens);
  part("Evidence", node.evidence, "pre", (pre, line) => add(pre, "div", line || " "));
  links("Not started because of", node.blockers);
  links("Blocks", blockedBy(id));
  const sequels = sequelsOf(id);
  for (const name of new Set(sequels.map((n) => nodes[n].sequel))) links(name, sequels.filter((n) => nodes[n].sequel === name));
  part("Diff", node.diff, "pre", (pre, l) => add(pre, "div", `${l.sign} ${l.text}`, { "+": "added", "-": "removed" }[l.sign]));
  neighbours("Waits for", data.edges.filter((e) => e.to === id), "from");
  neighbours("Holds up", data.edges.filter((e) => e.from === id), "to");
  part("Operations", node.steps, "ul", (list, step) => add(list, "li", step));
  links(node.opens ? "Objects" : "Members", node.members);
}

// choose shows a node's panel, or none for -1. The picture stays where it is.
function choose(id) {
  chosen = id;
  panel.replaceChildren();
  panel.hidden = id < 0;
  panel.classList.remove("opposite");
  if (id >= 0) fillPanel(id);
  panel.scrollTop = 0;
  highlight();
}
// go chooses a node whose card may be out of sight, and hands the keyboard to the panel.
function go(id) {
  showSheet(nodes[id].sheet);
  choose(id);
  if (cardOf(id)) reveal(cardOf(id));
  panel.focus({ preventScroll: true });
}
function closePanel() {
  const inPanel = panel.contains(document.activeElement);
  choose(-1);
  if (inPanel) (opener ?? stage).focus({ preventScroll: true });
}
function openSheet(index) {
  showSheet(index);
  choose(-1);
  stage.scrollIntoView({ block: "nearest" });
  stage.focus({ preventScroll: true });
}
// chooseAt puts the panel on the other side of the window if it would cover the element.
function chooseAt(id, el) {
  opener = el;
  choose(id);
  const a = el.getBoundingClientRect(), b = panel.getBoundingClientRect();
  panel.classList.toggle("opposite", narrow.matches ? a.bottom > b.top : a.left + a.width / 2 > b.left);
}

for (const { el, id } of sheets.flatMap((s) => s.cards)) {
  el.setAttribute("tabindex", "0");
  el.setAttribute("role", "button");
  el.setAttribute("aria-label", nodes[id].label);
  el.addEventListener("click", () => dragged || chooseAt(id, el));
  el.addEventListener("dblclick", () => nodes[id].opens && openSheet(nodes[id].opens));
  el.addEventListener("keyup", (e) => e.key === "Tab" && reveal(el));
  el.addEventListener("keydown", (e) => {
    if (e.key !== "Enter" && e.key !== " ") return;
    e.preventDefault();
    chooseAt(id, el);
    panel.focus({ preventScroll: true });
  });
}
stage.addEventListener("click", (e) => dragged || e.target.closest(".node") || choose(-1));
// The second click of a double click must not press whatever the panel has put under the pointer.
let pressedOutside = false;
addEventListener("click", (e) => {
  if (e.detail < 2) pressedOutside = !panel.contains(e.target);
  else if (pressedOutside && panel.contains(e.target)) e.stopPropagation();
}, true);
for (const el of document.querySelectorAll("[data-node]")) {
  el.onclick = () => {
    const id = Number(el.dataset.node);
    showSheet(nodes[id].sheet);
    chooseAt(id, el);
    panel.focus({ preventScroll: true });
  };
}
byId("back").onclick = () => openSheet(0);
addEventListener("keydown", (e) => e.key === "Escape" && closePanel());
