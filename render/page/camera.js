// The stage: which picture it shows, and how the mouse, the keys and fingers move it.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent), nodes = data.nodes;
const root = document.documentElement, header = document.querySelector("header");
const stage = byId("stage"), panel = byId("panel"), search = byId("search");
const report = document.body.classList.contains("report"), narrow = matchMedia("(max-width: 720px)");

const dark = matchMedia("(prefers-color-scheme: dark)");
dark.onchange = () => root.classList.toggle("dark", dark.matches);
dark.onchange();
byId("theme").onclick = () => root.classList.toggle("dark");
new ResizeObserver(() => root.style.setProperty("--head", `${narrow.matches ? 0 : header.offsetHeight}px`)).observe(header);

const sheets = [...stage.children].map((svg, index) => {
  const ids = (el) => el.dataset.n.split(" ").map((n) => data.sheets[index][n]);
  return {
    svg, index, w: svg.viewBox.baseVal.width, h: svg.viewBox.baseVal.height,
    cards: [...svg.querySelectorAll(".node")].map((el) => ({ el, id: ids(el)[0] })),
    lines: [...svg.querySelectorAll(".edge")].map((el) => ({ el, ends: ids(el) })),
  };
});
let sheet;
const cardOf = (id) => sheet.cards.find((c) => c.id === nodes[id]?.card && !c.el.classList.contains("stand-in"))?.el;

// x and y are the point of the picture at the stage's top left.
let x = 0, y = 0, scale = 1, fitted = true;
const panelWidth = 420, hasFailure = nodes.some((n) => n.outcome === "failed" || n.outcome === "cancelled");
function look() {
  sheet.svg.setAttribute("viewBox", [x, y, stage.clientWidth / scale, stage.clientHeight / scale].join(" "));
}
function fit() {
  // What a failure blocks can lie anywhere, so the panel must not cover any of the picture.
  const width = stage.clientWidth - (hasFailure && stage.clientWidth > 1100 ? panelWidth : 0);
  if (report) stage.parentNode.style.maxHeight = `${Math.max(380, sheet.h * Math.min(1.25, width / sheet.w))}px`;
  scale = Math.max(0.01, Math.min(width / sheet.w, stage.clientHeight / sheet.h, 1.25));
  x = (sheet.w - width / scale) / 2;
  y = 0;
  fitted = true;
  look();
}
function showSheet(index) {
  if (sheet === sheets[index]) return;
  sheet?.svg.classList.remove("shown");
  sheet = sheets[index];
  sheet.svg.classList.add("shown");
  byId("back").hidden = index === 0;
  fit();
}
function pan(dx, dy) {
  x += dx / scale;
  y += dy / scale;
  fitted = false;
  look();
}
// zoom keeps a point of the window still, by default the stage's middle.
function zoom(factor, at) {
  const box = stage.getBoundingClientRect(), px = at ? at.x - box.left : box.width / 2, py = at ? at.y - box.top : box.height / 2;
  pan(px, py);
  scale = Math.min(4, Math.max(0.02, scale * factor));
  pan(-px, -py);
}
// reveal makes a card legible, in the part of the stage that the panel leaves free.
function reveal(el) {
  const free = stage.getBoundingClientRect().toJSON(), cover = panel.getBoundingClientRect();
  if (!panel.hidden && narrow.matches) free.bottom = Math.max(free.top + 80, Math.min(free.bottom, cover.top));
  else if (!panel.hidden) free.right = cover.left;
  let card = el.getBoundingClientRect();
  if (scale >= 0.6 && card.left >= free.left && card.right <= free.right && card.top >= free.top && card.bottom <= free.bottom) return;
  zoom(Math.max(1, 0.9 / scale));
  card = el.getBoundingClientRect();
  pan((card.left + card.right - free.left - free.right) / 2, (card.top + card.bottom - free.top - free.bottom) / 2);
}

showSheet(0);
new ResizeObserver(() => (fitted ? fit() : look())).observe(stage);
byId("fit").onclick = fit;
byId("in").onclick = () => zoom(1.3);
byId("out").onclick = () => zoom(1 / 1.3);

stage.addEventListener("wheel", (e) => {
  // A report is a long page, and the wheel has to scroll it.
  if (report && !e.ctrlKey && !e.metaKey) return;
  e.preventDefault();
  zoom(Math.exp(-Math.max(-100, Math.min(100, e.deltaY * (e.deltaMode ? 30 : 1))) / 400), e);
}, { passive: false });

let grip = null, dragged = false;
stage.addEventListener("pointerdown", (e) => {
  grip = e.button === 0 && e.isPrimary ? e : null;
  dragged = !e.isPrimary;
});
addEventListener("pointermove", (e) => {
  if (!grip || e.pointerId !== grip.pointerId) return;
  const dx = grip.x - e.x, dy = grip.y - e.y;
  // In a report the browser takes a swipe that starts up or down, to scroll the page.
  const scrolls = report && e.pointerType === "touch" && Math.abs(dy) > Math.abs(dx);
  if (!dragged && (scrolls || Math.hypot(dx, dy) < 4)) return;
  dragged = true;
  grip = e;
  pan(dx, dy);
});
for (const type of ["pointerup", "pointercancel"]) addEventListener(type, () => (grip = null));

// Two fingers zoom and pan. Only touch events can keep the browser from scrolling with them.
let pinch = null;
for (const type of ["touchstart", "touchmove", "touchend", "touchcancel"]) {
  stage.addEventListener(type, (e) => {
    const [a, b] = e.touches, last = pinch;
    pinch = b && { x: (a.clientX + b.clientX) / 2, y: (a.clientY + b.clientY) / 2, span: Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY) || 1 };
    if (pinch && e.cancelable) e.preventDefault();
    if (!pinch || !last || type !== "touchmove") return;
    pan(last.x - pinch.x, last.y - pinch.y);
    zoom(pinch.span / last.span, pinch);
  }, { passive: false });
}

addEventListener("keydown", (e) => {
  if (e.target === search || e.ctrlKey || e.metaKey || e.altKey) return;
  const anywhere = { "/": () => (search.focus(), search.select()), "+": () => zoom(1.3), "=": () => zoom(1.3), "-": () => zoom(1 / 1.3), 0: fit };
  const step = { ArrowLeft: [-80, 0], ArrowRight: [80, 0], ArrowUp: [0, -80], ArrowDown: [0, 80] }[e.key];
  if (anywhere[e.key]) anywhere[e.key]();
  else if (step && stage.contains(e.target)) pan(...step);
  else return;
  e.preventDefault();
});
