// The theme, and the order of starting.

const systemDark = matchMedia("(prefers-color-scheme: dark)");
const isDark = () => (root.dataset.theme ? root.dataset.theme === "dark" : systemDark.matches);

async function applyTheme() {
  byId("theme").setAttribute("aria-pressed", isDark());
  await drawCharts();
}

/** Some browsers give a local file no storage. The theme then lasts only until it is closed. */
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

const chosenTheme = withStorage((storage) => storage.getItem("supervisor-theme"));
if (chosenTheme) root.dataset.theme = chosenTheme;
startBrowsing();
startLessons();
startDrawer();

// The charting library is the next script, so it has been read by this event.
addEventListener("DOMContentLoaded", async () => {
  systemDark.addEventListener("change", applyTheme);
  byId("theme").addEventListener("click", () => {
    root.dataset.theme = isDark() ? "light" : "dark";
    withStorage((storage) => storage.setItem("supervisor-theme", root.dataset.theme));
    applyTheme();
  });
  await applyTheme();
  root.dataset.ready = "";
  if ("live" in root.dataset) follow();
});
