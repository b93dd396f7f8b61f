// With --serve: poll for updates, and apply them without moving what the reader is looking at.

const POLL_MILLISECONDS = 2000;
const rendered = {};

const gridRows = () => [...(byId("grid")?.tBodies[0].rows ?? [])];

/** Tasks that are still in the grid keep their rows, and newcomers fill the gaps. */
function keepRows(tasks) {
  const rows = gridRows();
  const fresh = rows.filter((row) => !tasks.includes(row.dataset.task));
  const kept = tasks.map((task) => rows.find((row) => row.dataset.task === task) ?? fresh.shift());
  const order = [...kept.filter(Boolean), ...fresh];
  if (order.some((row, at) => row !== rows[at])) byId("grid").tBodies[0].append(...order);
}

/** Returns a function that puts back the focus, the open parts and every scroll position. */
function keepPlace() {
  const refocus = bookmark(document.activeElement);
  const tasks = gridRows().map((row) => row.dataset.task);
  const scrolled = [...document.querySelectorAll("main .scroll[id]")].map((n) => [n.id, n.scrollLeft, n.scrollTop]);
  const open = [...document.querySelectorAll("main details[open][id]")].map((node) => node.id);
  const marks = "main > section, main > section > figure, .changes li, #generations, #candidate-list, #grid-scroll";
  const tops = [...document.querySelectorAll(marks)].map((node) => [node.id, node.getBoundingClientRect().top]);
  const [anchor, top] = tops.reduce((a, b) => (Math.abs(b[1] - 60) < Math.abs(a[1] - 60) ? b : a));
  return () => {
    keepRows(tasks);
    for (const id of open) byId(id)?.setAttribute("open", "");
    for (const [id, left, down] of scrolled) byId(id)?.scrollTo(left, down);
    if (scrollY && byId(anchor)) scrollBy(0, byId(anchor).getBoundingClientRect().top - top);
    refocus();
  };
}

async function applyUpdate(update) {
  const restore = keepPlace();
  const lessonsChanged = JSON.stringify(update.data.lessons) !== JSON.stringify(data.lessons);
  data = update.data;
  for (const [name, html] of Object.entries(update.regions)) {
    // The server's own templates made this markup, and escaped all that they were given.
    if (rendered[name] !== html) document.querySelector(`[data-region="${name}"]`).innerHTML = html;
    rendered[name] = html;
  }
  filterCandidates();
  if (lessonsChanged) listVersions();
  refreshDrawer();
  const drawn = drawCharts();
  restore();
  await drawn;
}

async function fetchUpdate() {
  const reply = await fetch(`update?head=${data.head}`);
  if (!reply.ok) throw new Error(reply.statusText);
  return reply.json();
}

function showStatus(text) {
  if (byId("live").textContent !== text) byId("live").textContent = text;
  byId("live").className = { Live: "", Paused: "paused" }[text] ?? "lost";
}

async function follow() {
  // Replacing text would drop a selection that the reader is about to copy.
  if (getSelection().type === "Range") showStatus("Paused");
  else if (!document.hidden) {
    const update = await fetchUpdate().catch(() => undefined);
    if (update) await applyUpdate(update);
    showStatus(update === undefined ? "Disconnected" : data.halted ? "Halted" : "Live");
  }
  setTimeout(follow, POLL_MILLISECONDS);
}
