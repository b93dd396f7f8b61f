// One candidate in full, the baseline's traces or a whole diff, in a dialog. The address names it,
// so it can be linked to, and Back closes it.

const drawer = byId("drawer");
let shown = null; // { id, task, source }
let backToOpener = null;

const shellWord = (word) => (/^[\w.:/@%+=-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
const command = (text) => el("code", { class: "command" }, `supervisor ${text}`);
const heading = (text, id) => el("h3", id ? { id } : {}, text);
const prose = (text) => el("p", { class: "prose" }, text);

function listing(text, kindOf) {
  const lines = text.replace(/\n$/, "").split("\n");
  return el("pre", {}, lines.map((line) => el("span", { class: kindOf(line) }, line)));
}

function diffView(diff) {
  if (diff === null) return quiet("The workspace's repository no longer has this commit.");
  if (!diff) return quiet("No file differs.");
  const preamble = /^diff --git a\/.* b\/(.*)\n((?:.*mode \d+\n)*)index .*\n(?:--- .*\n\+\+\+ .*\n)?/gm;
  const kinds = { "+": "added", "-": "removed", "@": "aside", "[": "aside", "▸": "heading" };
  return listing(diff.replace(preamble, "▸ $1\n$2"), (line) => kinds[line[0]] ?? "");
}

function facts(candidate) {
  const point = data.epochs.flatMap((epoch) => epoch.points).find((p) => p.id === candidate.id);
  const link = ({ url, label }) => (url ? el("a", { href: url, rel: "noopener noreferrer" }, label) : label);
  const parts = [
    el("code", {}, candidate.commit),
    `built on ${candidate.parent}`,
    `origin: ${candidate.origin}`,
    point && `pass rate ${rate(point)}`,
    candidate.cost && `${candidate.cost} to propose and judge`,
    candidate.rehears && ["a new hearing of ", candidateLink(candidate.rehears)],
    candidate.reheard_as && ["heard again as ", candidateLink(candidate.reheard_as)],
    ...candidate.pulls.map(link),
  ];
  return quiet(parts.filter(Boolean).flatMap((part) => [" · ", part].flat()).slice(1));
}

function evidence(candidate, traces) {
  const traced = new Set(traces.filter((t) => t.split === "validation").map((t) => t.task));
  const name = (task) => {
    if (!traced.has(task)) return task;
    const button = el("button", { class: "row-link", type: "button", title: "Show its trace" }, task);
    button.addEventListener("click", () => revealTrace(task));
    return button;
  };
  const head = ["Task", "Champion", "Candidate", "Change", "Status"].map((text) => el("th", {}, text));
  const rows = candidate.rows.map(([task, ...cells]) =>
    el("tr", {}, el("td", {}, name(task), el("small", { class: "task-text" }, taskText(task))), cells.map((cell, at) =>
      el("td", at === 3 && ["fixed", "broke"].includes(cell) ? { class: cell } : {}, cell))));
  const table = el("table", { class: "nowrap" }, el("thead", {}, el("tr", {}, head)), el("tbody", {}, rows));
  const spent = candidate.alpha ? ` Error budget spent: ${candidate.alpha.toPrecision(2)}.` : "";
  const frame = { class: "scroll", tabindex: 0, role: "region", "aria-label": "Results by task" };
  return [
    heading("Evidence"),
    el("p", {}, `${plural(candidate.trials, "trial")}. ${candidate.gain_line}${spent}`),
    candidate.metrics.length && el("ul", { "aria-label": "Metrics" }, ...candidate.metrics.map((line) => el("li", {}, line))),
    rows.length && el("div", frame, table),
    rows.length && quiet("“0.50 in 4” is a mean score over four trials; “earlier” is from the champion's history."),
    candidate.more_rows && quiet(`${plural(candidate.more_rows, "more task")}: `, command(`show ${candidate.id} --all`)),
  ];
}

/** A task's traces side by side, built when first opened. */
function traceView(pair, at) {
  const [{ task, split }] = pair;
  const score = (trace) => el("span", { class: `badge ${trace.score >= 0.5 ? "promoted" : "rejected"}` },
    `${trace.arm} ${trace.status === "graded" ? `scored ${+trace.score.toFixed(2)}` : trace.status.replace("_", " ")}`);
  const summary = el("summary", { id: `trace-${at}` }, el("code", {}, task), el("small", {}, split), pair.map(score),
    el("small", { class: "task-text" }, taskText(split === "train" ? `train:${task}` : task)));
  const view = el("details", { class: "trace", "data-task": task, "data-split": split }, summary);
  const kind = (line) => (line.startsWith("=== ") ? "heading" : /^(--- |\[… )/.test(line) ? "aside" : "");
  const side = (trace) => el("div", {}, quiet(`The ${trace.arm}`), listing(trace.text, kind));
  view.expand = () => {
    if (view.children.length === 1) view.append(el("div", { class: "pair" }, pair.map(side)));
    view.open = true;
  };
  summary.addEventListener("click", (event) => {
    if (view.open) return;
    event.preventDefault();
    view.expand();
  });
  return view;
}

function traceViews(candidate, traces, task) {
  const pairs = Map.groupBy(traces, (trace) => `${trace.split} ${trace.task}`);
  const absent = task && !pairs.has(`validation ${task}`);
  const replay = (word) => command(`replay ${candidate.id} --task ${word}`);
  if (candidate.trimmed) {
    return [heading("Traces", "traces"), quiet(command("gc"), " removed them. The scores remain.")];
  }
  return [
    heading("Traces", "traces"),
    absent && el("p", { class: "warning" }, `This page has no trace of ${task}. If it ran, `, replay(shellWord(task)), " prints it."),
    ...[...pairs.values()].map(traceView),
    quiet(pairs.size ? "These are a selection. " : "None is in this page. ", replay("T"), " prints any task's."),
  ];
}

function revealTrace(task) {
  const views = [...drawer.querySelectorAll('.trace[data-split="validation"]')];
  const view = views.find((each) => each.dataset.task === task);
  view?.expand();
  view?.firstChild.focus({ preventScroll: true });
  (view ?? byId("traces"))?.scrollIntoView();
}

/** The lessons that cite a candidate, in the newest version of learning.md that has any. */
function lessonsOf(id) {
  const cites = new RegExp(`\\[(?:[^[\\]]*; )?candidate ${id}[:;\\]]`);
  for (const version of data.lessons.versions.toReversed()) {
    const texts = version.lines.filter((_, at) => !version.removed.includes(at)).map((at) => data.lessons.lines[at]);
    const lines = texts.filter((text) => cites.test(text));
    if (!lines.length) continue;
    const link = el("a", { href: "#lessons", id: "to-lessons" }, `Version ${version.number} of learning.md`);
    link.addEventListener("click", () => chooseVersion(version.number));
    const gone = version.number < data.lessons.total ? ", the last that cites it" : "";
    return [el("div", { class: "lessons" }, lines.map((text) => lessonLine(text, ""))), quiet(link, gone)];
  }
  return [quiet("No lesson cites it.")];
}

function editView(candidate) {
  const refusals = el("ul", { id: "refusals" }, candidate.refused.map((text) => el("li", {}, text)));
  if (!candidate.refused.length) return [diffView(candidate.diff)];
  const note = quiet("The checks refused this edit. Changes to files that they refused are not stored, as one may hold a key.");
  return [note, refusals, candidate.diff !== "" && diffView(candidate.diff)];
}

function candidateParts(candidate, task) {
  const traces = data.traces[candidate.id] ?? [];
  const ran = candidate.trials || traces.length;
  return [
    facts(candidate),
    ...candidate.commands.map((text) => el("p", {}, copyable(text))),
    candidate.saw_validation && el("p", { class: "warning" }, "Its author had seen the validation tasks."),
    heading("Hypothesis"), prose(candidate.hypothesis || candidate.title),
    heading("Verdict"), prose(candidate.reason),
    candidate.gate_said && el("p", { id: "gate-said" }, `The gate had said: ${candidate.gate_said}`),
    heading("Diagnosis"), candidate.diagnosis ? prose(candidate.diagnosis) : quiet("None was written."),
    heading("Lessons"), ...lessonsOf(candidate.id),
    heading("Diff"), ...editView(candidate),
    candidate.diff?.includes("\n[… ") && quiet("The whole diff: ", command(`show ${candidate.id}`)),
    ...(ran ? [...evidence(candidate, traces), ...traceViews(candidate, traces, task)] : []),
  ];
}

function baselineParts(task) {
  const traces = data.traces[0] ?? [];
  const absent = task && !traces.some((trace) => trace.task === task);
  return [
    heading("Traces", "traces"),
    absent && el("p", { class: "warning" }, `This page has no baseline trace of ${task}. `, command("export"), " has every trial."),
    ...traces.map((trace, at) => traceView([trace], at)),
  ];
}

const DIFFS = { champion: "The first strategy to the champion", challenger: "The champion to the challenger" };
const DIFF_COMMANDS = { champion: "diff", challenger: "diff champion challenger" };

// An id is a candidate's number, 0 for the baseline, or a key of DIFFS.
const exists = (id) => id === 0 || Object.hasOwn(data.diffs, id) || Boolean(data.candidates[id - 1]);
const sourceOf = (id) => JSON.stringify([data.candidates[id - 1], data.traces[id], data.diffs[id], data.lessons.total]);

function fillDrawer(id, task) {
  const candidate = data.candidates[id - 1];
  const title = candidate ? [`Candidate ${id} `, badge(candidate.outcome)] : [DIFFS[id] ?? "The baseline"];
  const diff = () => [diffView(data.diffs[id]), quiet("As a patch: ", copyable(DIFF_COMMANDS[id]))];
  const parts = candidate ? candidateParts(candidate, task) : id ? diff() : baselineParts(task);
  shown = { id, task, source: sourceOf(id) };
  byId("drawer-title").replaceChildren(...title);
  byId("drawer-body").replaceChildren(...parts.filter(Boolean));
}

function showDrawer(id, task) {
  const within = byId("drawer-body").contains(document.activeElement);
  fillDrawer(id, task);
  allowSteps();
  if (!drawer.open) {
    backToOpener = bookmark(document.activeElement);
    drawer.showModal();
  }
  if (within) byId("drawer-body").focus();
  byId("drawer-body").scrollTop = 0;
  if (task) revealTrace(task);
}

/** Opening adds one entry to the browser's history, and stepping within the drawer adds none. */
function openCandidate(id, task) {
  if (!exists(id)) return;
  const hash = id in DIFFS ? `#diff-${id}` : `#candidate-${id}`;
  if (idIn(location.hash) === undefined) history.pushState(null, "", hash);
  else history.replaceState(null, "", hash);
  showDrawer(id, task);
}

/** The next or previous candidate that the list's filter shows. */
function adjacent(by) {
  const listed = data.candidates.filter(isListed).map((candidate) => candidate.id);
  return by > 0 ? listed.find((id) => id > shown.id) : listed.findLast((id) => id < shown.id);
}

function allowSteps() {
  allow(byId("previous"), Boolean(adjacent(-1)));
  allow(byId("next"), Boolean(adjacent(1)));
}

/** After a live update: the same traces open, and the same place. */
function refreshDrawer() {
  const { id, task, source } = shown ?? {};
  if (!drawer.open || !exists(id)) return;
  allowSteps();
  if (source === sourceOf(id)) return;
  const body = byId("drawer-body");
  const name = (view) => `${view.dataset.split} ${view.dataset.task}`;
  const open = new Set([...body.querySelectorAll(".trace[open]")].map(name));
  const [top, within] = [body.scrollTop, body.contains(document.activeElement)];
  fillDrawer(id, task);
  for (const view of body.querySelectorAll(".trace")) if (open.has(name(view))) view.expand();
  if (within) body.focus();
  body.scrollTop = top;
}

function idIn(hash) {
  const [, number, name] = /^#(?:candidate-(\d+)|diff-(champion|challenger))$/.exec(hash) ?? [];
  return number ? Number(number) : name;
}

function followAddress() {
  const id = idIn(location.hash);
  if (exists(id)) showDrawer(id);
  else drawer.close();
}

function startDrawer() {
  const step = (by) => openCandidate(adjacent(by));
  byId("previous").addEventListener("click", () => step(-1));
  byId("next").addEventListener("click", () => step(1));
  byId("close").addEventListener("click", () => drawer.close());
  drawer.addEventListener("click", (event) => event.target === drawer && drawer.close());
  drawer.addEventListener("close", () => {
    if (drawer.open) return; // opened again before this event came
    if (idIn(location.hash) !== undefined) history.replaceState(null, "", location.href.split("#")[0]);
    if (location.hash === "#lessons") byId("version").focus();
    else backToOpener();
  });
  drawer.addEventListener("keydown", (event) => {
    const by = { j: 1, k: -1 }[event.key];
    if (by && !event.ctrlKey && !event.metaKey && !event.altKey) step(by);
  });
  document.addEventListener("click", (event) => {
    const link = event.target.closest?.('a[href^="#candidate-"], a[href^="#diff-"]');
    if (!link || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    openCandidate(idIn(link.hash));
  });
  addEventListener("hashchange", followAddress);
  followAddress();
}
