// The search: the CLI's selectors, names and the words on the cards, best matches first.
const results = byId("results"), matches = byId("matches"), maxMatches = 200;
const workloads = new Set(["release", "Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob", "Pod"]);
const exactly = 0, byStart = 1, byWord = 2, inName = 3, inLabel = 4, never = Infinity;
const lower = (text) => (text ?? "").toLowerCase();
let active = 0;

// isKind reads KIND[.VERSION][.GROUP], with the kind as kubectl's plural or short name too.
function isKind(n, text) {
  const [word, ...rest] = text.split("."), kind = lower(n.kind), versioned = /^v\d+((alpha|beta)\d+)?$/.test(rest[0]);
  const group = versioned ? rest.slice(1).join(".") || "core" : rest.join(".");
  return kind !== "" && (!group || group === n.group) && [kind, `${kind}s`, `${kind}es`, kind.replace(/y$/, "ies"), ...(n.short ?? [])].includes(word);
}
function rankName(n, text) {
  const name = lower(n.name);
  return name === text ? exactly : name.startsWith(text) ? byStart : name.includes(text) ? inName : never;
}
function rankTerm(n, term) {
  const parts = term.split("/");
  if (parts.length > 1 && parts.length < 4 && isKind(n, parts[0])) {
    return parts.length === 3 && parts[1] !== lower(n.namespace) ? never : rankName(n, parts.at(-1));
  }
  if (term === `${lower(n.namespace)}/${lower(n.name)}`) return exactly;
  const word = isKind(n, term) || n.words.includes(term), part = lower(`${n.release ?? ""} ${n.label} ${n.status}`).includes(term);
  return Math.min(rankName(n, term), word ? byWord : part ? inLabel : never);
}
// find takes alternatives between commas, each of terms that must all match.
function find(query) {
  const ranks = new Map(), listed = where((n) => !n.unlisted);
  for (const terms of lower(query).split(",").map((q) => q.match(/\S+/g)).filter(Boolean)) {
    let ranked = listed.map((id) => [id, terms.reduce((sum, term) => sum + rankTerm(nodes[id], term), 0)]);
    // A whole selector picks what the CLI would, and no longer names.
    if (terms.length === 1 && terms[0].includes("/") && ranked.some(([, rank]) => rank === exactly)) ranked = ranked.filter(([, rank]) => rank === exactly);
    for (const [id, rank] of ranked) if (rank < (ranks.get(id) ?? never)) ranks.set(id, rank);
  }
  return [...ranks.keys()].sort((a, b) => ranks.get(a) - ranks.get(b) || workloads.has(nodes[b].kind) - workloads.has(nodes[a].kind) || a - b);
}

function showResults(shown) {
  results.hidden = !shown || found === null;
  search.setAttribute("aria-expanded", !results.hidden);
}
function activate(index) {
  matches.children[active]?.setAttribute("aria-selected", false);
  active = index;
  matches.children[active]?.setAttribute("aria-selected", true);
  matches.children[active]?.scrollIntoView({ block: "nearest" });
  search.setAttribute("aria-activedescendant", matches.children[active]?.id ?? "");
}
function take(index) {
  activate(index);
  opener = search;
  stage.scrollIntoView({ block: narrow.matches ? "start" : "nearest" });
  go(found[index]);
}
search.addEventListener("input", () => {
  found = search.value.trim() ? find(search.value) : null;
  byId("found").textContent = found ? `${found.length} found${found.length > maxMatches ? `, the first ${maxMatches} listed` : ""}` : "";
  matches.replaceChildren();
  found?.slice(0, maxMatches).forEach((id, index) => {
    const item = add(matches, "li", nameOf(id));
    add(item, "span", ` ${[nodes[id].sequel, nodes[id].status].filter(Boolean).join(": ")}`, "muted");
    item.id = `match-${index}`;
    item.setAttribute("role", "option");
    item.onclick = () => take(index);
  });
  showResults(true);
  activate(0);
  choose(-1);
});
search.addEventListener("keydown", (e) => {
  const count = matches.children.length, step = { ArrowDown: 1, ArrowUp: count - 1 }[e.key];
  if (count === 0 || (step === undefined && e.key !== "Enter")) return;
  e.preventDefault();
  if (e.key === "Enter") take(active);
  else activate((active + step) % count);
});
search.addEventListener("focus", () => showResults(true));
search.addEventListener("blur", () => showResults(false));
// A press on the list would take the focus, and so hide the list before the click.
results.addEventListener("mousedown", (e) => e.preventDefault());
