"use strict";
(() => {
  const byId = (id) => document.getElementById(id);
  const data = JSON.parse(byId("data").textContent);
  const stage = byId("stage"), panel = byId("panel"), search = byId("search");
  const svg = stage.querySelector("svg");
  const size = { w: svg.viewBox.baseVal.width, h: svg.viewBox.baseVal.height };
  const numbers = (el) => el.dataset.n.split(" ").map(Number);
  const cards = [...svg.querySelectorAll(".node")].map((el) => ({ el, n: numbers(el)[0] }));
  const lines = [...svg.querySelectorAll(".edge")].map((el) => ({ el, ends: numbers(el) }));
  const cardOf = (n) => cards.find((c) => c.n === n && !c.el.classList.contains("stand-in"));

  const root = document.documentElement, dark = matchMedia("(prefers-color-scheme: dark)");
  dark.onchange = () => root.classList.toggle("dark", dark.matches);
  dark.onchange();
  byId("theme").onclick = () => root.classList.toggle("dark");

  // The camera: the point of the picture at the stage's top left, and the scale.
  let x = 0, y = 0, scale = 1, fitted = true;
  function look() {
    svg.setAttribute("viewBox", [x, y, stage.clientWidth / scale, stage.clientHeight / scale].join(" "));
  }
  function fit() {
    scale = Math.max(0.01, Math.min(stage.clientWidth / size.w, stage.clientHeight / size.h, 1.25));
    x = (size.w - stage.clientWidth / scale) / 2;
    y = Math.max(0, (size.h - stage.clientHeight / scale) / 2);
    fitted = true;
    look();
  }
  function pan(dx, dy) {
    x += dx / scale;
    y += dy / scale;
    fitted = false;
    look();
  }
  function zoom(factor, px = stage.clientWidth / 2, py = stage.clientHeight / 2) {
    pan(px, py);
    scale = Math.min(4, Math.max(0.02, scale * factor));
    pan(-px, -py);
  }
  function reveal(el) {
    const box = el.getBBox(), w = stage.clientWidth, h = stage.clientHeight;
    if (scale >= 0.6 && box.x >= x && box.y >= y && box.x + box.width <= x + w / scale && box.y + box.height <= y + h / scale) return;
    scale = Math.max(scale, 0.9);
    const centre = (middle, seen, whole) => (seen > whole ? (whole - seen) / 2 : Math.min(Math.max(middle - seen / 2, 0), whole - seen));
    x = centre(box.x + box.width / 2, w / scale, size.w);
    y = centre(box.y + box.height / 2, h / scale, size.h);
    pan(0, 0);
  }
  const report = document.body.classList.contains("report");
  if (report) stage.parentNode.style.maxHeight = `${Math.max(380, size.h * Math.min(1.25, stage.clientWidth / size.w))}px`;
  new ResizeObserver(() => (fitted ? fit() : look())).observe(stage);
  fit();
  byId("fit").onclick = fit;
  byId("in").onclick = () => zoom(1.3);
  byId("out").onclick = () => zoom(1 / 1.3);

  stage.addEventListener("wheel", (e) => {
    // A report is a long page, and the wheel has to scroll it.
    if (report && !e.ctrlKey && !e.metaKey) return;
    e.preventDefault();
    const box = stage.getBoundingClientRect();
    zoom(Math.exp(-Math.max(-100, Math.min(100, e.deltaY * (e.deltaMode ? 30 : 1))) / 400), e.clientX - box.left, e.clientY - box.top);
  }, { passive: false });
  let grip = null, dragged = false;
  stage.addEventListener("pointerdown", (e) => {
    grip = e.button === 0 ? e : null;
    dragged = false;
  });
  addEventListener("pointermove", (e) => {
    if (!grip || e.pointerId !== grip.pointerId) return;
    const dx = grip.clientX - e.clientX, dy = grip.clientY - e.clientY;
    if (!dragged && Math.hypot(dx, dy) < 4) return;
    dragged = true;
    grip = e;
    pan(dx, dy);
  });
  for (const type of ["pointerup", "pointercancel"]) addEventListener(type, () => (grip = null));

  // Everything from the plan goes into the page through this, as text.
  function add(parent, tag, text, className) {
    const el = parent.appendChild(document.createElement(tag));
    if (text) el.textContent = text;
    if (className) el.className = className;
    return el;
  }
  function part(title, items, tag, each) {
    if (!items || !items.length) return;
    add(panel, "h3", title);
    const list = add(panel, tag);
    for (const item of items.slice(0, 2001)) each(list, item);
    if (items.length > 2001) add(panel, "p", `and ${items.length - 2001} more`, "muted");
  }
  function neighbours(title, edges, end) {
    part(title, edges, "ul", (list, e) => {
      const item = add(list, "li");
      add(item, "button", data.nodes[e[end]].label).onclick = () => {
        choose(e[end]);
        panel.focus({ preventScroll: true });
      };
      add(item, "span", ` ${e.origin}${e.implied ? ", implied by a longer path" : ""}`, "muted");
      for (const reason of e.reasons) {
        add(item, "div", reason.text);
        add(item, "small", reason.source, "muted");
      }
    });
  }

  let chosen = -1, found = [], next = 0;
  function highlight() {
    const near = new Set(chosen < 0 ? found : [chosen]), hits = new Set(found);
    for (const e of data.edges) if (e.from === chosen || e.to === chosen) near.add(e.from).add(e.to);
    const narrowed = chosen >= 0 || search.value.trim() !== "";
    for (const c of cards) {
      c.el.classList.toggle("faint", narrowed && !near.has(c.n) && !hits.has(c.n));
      c.el.classList.toggle("chosen", c.n === chosen);
      c.el.classList.toggle("found", chosen < 0 && hits.has(c.n));
    }
    for (const l of lines) l.el.classList.toggle("faint", narrowed && !l.ends.includes(chosen));
  }
  function choose(n) {
    const previous = cardOf(chosen), inPanel = panel.contains(document.activeElement);
    chosen = n;
    highlight();
    panel.replaceChildren();
    panel.hidden = n < 0;
    if (n < 0) {
      if (inPanel) (previous ? previous.el : stage).focus({ preventScroll: true });
      return;
    }
    const node = data.nodes[n];
    add(panel, "button", "Close", "close").onclick = () => choose(-1);
    add(panel, "h2", node.label);
    const facts = add(panel, "dl");
    for (const [name, value] of node.facts) {
      add(facts, "dt", name);
      add(facts, "dd", value);
    }
    part("Evidence", node.evidence, "pre", (pre, line) => add(pre, "div", line));
    part("Diff", node.diff, "pre", (pre, l) => add(pre, "div", `${l.sign} ${l.text}`, { "+": "added", "-": "removed" }[l.sign]));
    neighbours("Waits for", data.edges.filter((e) => e.to === n), "from");
    neighbours("Holds up", data.edges.filter((e) => e.from === n), "to");
    part("Operations", node.steps, "ul", (list, step) => add(list, "li", step));
    const members = node.members || [], wanted = members.filter(matches);
    part("Members", wanted.length ? wanted : members, "ul", (list, member) => add(list, "li", member));
    if (fitted) fit();
    else look();
    if (cardOf(n)) reveal(cardOf(n).el);
  }

  for (const c of cards) {
    c.el.setAttribute("tabindex", "0");
    c.el.setAttribute("role", "button");
    c.el.setAttribute("aria-label", data.nodes[c.n].label);
    c.el.addEventListener("keyup", (e) => e.key === "Tab" && reveal(c.el));
    c.el.addEventListener("keydown", (e) => {
      if (e.key !== "Enter" && e.key !== " ") return;
      e.preventDefault();
      choose(c.n);
      panel.focus({ preventScroll: true });
    });
  }
  stage.addEventListener("click", (e) => {
    const el = e.target.closest(".node");
    if (!dragged) choose(el ? numbers(el)[0] : -1);
  });

  function matches(text) {
    return search.value.toLowerCase().split(/\s+/).every((word) => text.toLowerCase().includes(word));
  }
  search.addEventListener("input", () => {
    const drawn = new Set(cards.map((c) => c.n)), asked = search.value.trim() !== "";
    const hit = (n) => [data.nodes[n].label, ...(data.nodes[n].members || [])].some(matches);
    found = asked ? [...drawn].filter(hit) : [];
    next = 0;
    byId("found").textContent = asked ? `${found.length} found` : "";
    choose(-1);
  });
  search.addEventListener("keydown", (e) => {
    if (e.key !== "Enter" || !found.length) return;
    choose(found[next++ % found.length]);
    stage.scrollIntoView({ block: "nearest" });
  });

  addEventListener("keydown", (e) => {
    if (e.key === "Escape") return choose(-1);
    if (e.target === search || e.ctrlKey || e.metaKey || e.altKey) return;
    const anywhere = { "/": () => search.focus(), "+": () => zoom(1.3), "=": () => zoom(1.3), "-": () => zoom(1 / 1.3), 0: fit };
    const step = { ArrowLeft: [-80, 0], ArrowRight: [80, 0], ArrowUp: [0, -80], ArrowDown: [0, 80] }[e.key];
    if (anywhere[e.key]) anywhere[e.key]();
    else if (step && stage.contains(e.target)) pan(...step);
    else return;
    e.preventDefault();
  });
})();
