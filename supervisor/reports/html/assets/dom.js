// What the other scripts share. They are joined into one, in the order that build.py gives.

const root = document.documentElement;
const byId = (id) => document.getElementById(id);
let data = JSON.parse(byId("data").textContent);

/** Strings among the children become text nodes, so recorded text is never read as markup. */
function el(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat()) if (child) node.append(child);
  return node;
}

const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const percent = (share) => `${Math.round(100 * share)}%`;
const quiet = (...children) => el("p", { class: "quiet" }, ...children);
const taskText = (task) => (Object.hasOwn(data.tasks, task) ? data.tasks[task] : "");
const candidateLink = (id, text = `candidate ${id}`) => el("a", { href: `#candidate-${id}` }, text);

/** A command with a button that copies it, as parts.html.j2 writes one. */
const copyable = (text) => [
  el("code", { class: "command" }, `supervisor ${text}`),
  el("button", { class: "copy", type: "button", "aria-label": `Copy: supervisor ${text}` }, "Copy"),
];

async function copyCommand({ target }) {
  if (!target.matches?.("button.copy")) return;
  const copied = await navigator.clipboard?.writeText(target.previousSibling.textContent).then(() => true, () => false);
  if (!copied) getSelection().selectAllChildren(target.previousSibling);
  target.textContent = copied ? "Copied" : "Selected";
  setTimeout(() => (target.textContent = "Copy"), 2000);
}

function badge(outcome) {
  const [sign, label] = data.outcomes[outcome];
  const mark = el("span", { "aria-hidden": "true" }, sign);
  return el("span", { class: `badge ${outcome}` }, mark, ` ${label}`);
}

function rate(point) {
  const span = `${percent(point.low)} to ${percent(point.high)}`;
  return `${point.id ? "≈" : ""}${percent(point.score)} (${span})`;
}

/** Not `disabled`, which would drop the keyboard's focus at the end of a list. */
function allow(button, allowed) {
  button.setAttribute("aria-disabled", !allowed);
}
