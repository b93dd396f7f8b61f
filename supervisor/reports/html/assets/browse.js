// Filtering the candidates, and the keyboard: a long list is one tab stop, with arrows inside it.

const ARROWS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };
const stopsOf = (group) => [...group.querySelectorAll("a, td.cell")].filter((n) => !n.closest("[hidden]"));

const isListed = (candidate) => !byId(`row-${candidate.id}`).hidden;

function filterCandidates() {
  const [outcome, words] = [byId("outcome").value, byId("find").value.trim().toLowerCase()];
  let matches = 0;
  for (const candidate of data.candidates) {
    const text = `#${candidate.id} ${candidate.hypothesis} ${candidate.reason}`.toLowerCase();
    const wanted = (!outcome || candidate.outcome === outcome || candidate[outcome] === true) && text.includes(words);
    byId(`row-${candidate.id}`).hidden = !wanted;
    matches += wanted;
  }
  const listed = new Set(data.candidates.filter(isListed).map((candidate) => candidate.epoch));
  for (const row of document.querySelectorAll("tr.baseline")) row.hidden = !listed.has(Number(row.dataset.epoch));
  byId("matches").textContent = `${matches} of ${plural(data.candidates.length, "candidate")}`;
  for (const group of document.querySelectorAll("[data-rove]")) {
    const stops = stopsOf(group);
    const kept = stops.find((stop) => stop.getAttribute("tabindex") === "0") ?? stops[0];
    for (const stop of group.querySelectorAll("a")) stop.tabIndex = stop === kept ? 0 : -1;
  }
  const grid = byId("grid");
  if (grid && !grid.querySelector("[tabindex]")) grid.querySelector("td").tabIndex = 0;
}

function moveTo(group, stop) {
  for (const other of group.querySelectorAll('[tabindex="0"]')) other.tabIndex = -1;
  stop.tabIndex = 0;
  stop.focus({ preventScroll: true });
}

function cellOf(cell) {
  const id = Number(byId("grid").rows[0].cells[cell.cellIndex].dataset.candidate);
  return { id, task: cell.parentNode.dataset.task };
}

function findCell({ id, task }) {
  const [head, ...rows] = byId("grid")?.rows ?? [];
  const column = head?.querySelector(`[data-candidate="${id}"]`)?.cellIndex;
  return rows.find((row) => row.dataset.task === task)?.cells[column];
}

/** Returns a function that focuses the node's successor, if a live update has replaced it. */
function bookmark(node) {
  const cell = node.matches("td.cell") && cellOf(node);
  return () => {
    const again = !node.isConnected && (cell ? findCell(cell) : byId(node.id));
    const group = again && again.closest("[data-rove], #grid");
    if (group) moveTo(group, again);
    else if (again) again.focus({ preventScroll: true });
  };
}

function openCell(cell) {
  const { id, task } = cellOf(cell);
  moveTo(byId("grid"), cell);
  openCandidate(id, task);
}

function readOut({ target }) {
  if (!target.matches?.("td.cell")) return;
  const { id, task } = cellOf(target);
  byId("grid-readout").textContent = `${id ? `Candidate ${id}` : "The baseline"} on ${task}: ${target.title}. ${taskText(task)}`;
}

function neighbour(group, from, key) {
  const [down, right] = ARROWS[key] ?? [0, 0];
  const isGrid = group.id === "grid";
  const row = isGrid && group.tBodies[0].rows[from.parentNode.sectionRowIndex + down];
  const stops = isGrid ? (row ? stopsOf(row) : []) : stopsOf(group);
  const at = isGrid ? from.cellIndex - 1 + right : stops.indexOf(from) + down + right;
  return stops[{ Home: 0, End: stops.length - 1 }[key] ?? at];
}

function onKey(event) {
  const { target, key } = event;
  const group = target.closest?.("[data-rove], #grid");
  if (!group || event.altKey || event.ctrlKey || event.metaKey) return;
  if (group.id === "grid" && ["Enter", " "].includes(key)) {
    event.preventDefault();
    openCell(target);
  } else if (key in ARROWS || ["Home", "End"].includes(key)) {
    event.preventDefault();
    const stop = neighbour(group, target, key);
    if (stop) moveTo(group, stop);
    stop?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }
}

function startBrowsing() {
  for (const id of ["outcome", "find"]) byId(id).addEventListener("input", filterCandidates);
  document.addEventListener("keydown", onKey);
  document.addEventListener("click", ({ target }) => target.matches?.("td.cell") && openCell(target));
  document.addEventListener("click", copyCommand);
  for (const name of ["mouseover", "focusin"]) document.addEventListener(name, readOut);
  filterCandidates();
}
