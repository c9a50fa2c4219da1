// Polls the server, and shows the dashboard, the token form or why there is nothing to show yet.

import { debounced, forgetToken, get, hasToken, setToken } from "./api.js";
import { byId } from "./dom.js";
import { counted, sentence, whole } from "./format.js";
import { neighbours } from "./neighbours.js";
import { stories } from "./stories.js";
import { terms } from "./terms.js";
import { trends } from "./trends.js";

const PERIOD = 1000;
const FAR_BEHIND = 20_000;
const THEME = "streamtfidf-theme";
const WAITS = { compiling: "Starting up", replaying: "Loading the corpus", waiting: "Waiting for the corpus" };

const view = { stats: null, scope: () => (view.stats?.scope_field && byId("scope").value) || undefined };
const scoped = [stories(view), neighbours(view)];
const panels = [trends(view), terms(), ...scoped];

function present(screen, status, tone, banner = "") {
  for (const id of ["dashboard", "login", "waiting"]) byId(id).hidden = id !== screen;
  // Screen readers announce every write to these two.
  for (const [id, text] of [["status", status], ["banner", banner]]) {
    if (byId(id).textContent !== text) byId(id).textContent = text;
  }
  byId("status").dataset.tone = tone;
  byId("banner").hidden = !banner;
}

function showStats(stats) {
  view.stats = stats;
  if (stats.stale) present("dashboard", "Stale", "warn", `These figures may be out of date. ${sentence(stats.stale_reason)}`);
  else if (stats.behind > FAR_BEHIND) present("dashboard", "Catching up", "warn");
  else present("dashboard", stats.source === "file" ? "Scanned" : "Live", "good");
  byId("corpus").textContent = stats.source === "file" ? "" : stats.corpus;
  byId("documents").textContent = whole(stats.documents);
  byId("terms").textContent = `${counted(stats.terms, "term")} · ${stats.weighting} weighting`;
  byId("scope-bar").hidden = !stats.scope_field;
  byId("scope").placeholder = stats.scope_field ?? "";
}

function showProblem(error) {
  if (error.code === "unauthorized") {
    byId("login-error").textContent = hasToken() ? "The server refused that token." : "";
    forgetToken();
    present("login", "Locked", "");
    byId("token").focus();
  } else if (view.stats && !WAITS[error.code]) {
    present("dashboard", "Offline", "bad", `${sentence(error.message)} These are the last figures that it gave.`);
  } else {
    present("waiting", WAITS[error.code] ? "Waiting" : "Offline", WAITS[error.code] ? "warn" : "bad");
    byId("waiting-title").textContent = WAITS[error.code] ?? "Cannot load the dashboard";
    byId("waiting-reason").textContent = sentence(error.message);
  }
}

async function poll() {
  try {
    if (!document.hidden || !view.stats) {
      showStats(await get("stats"));
      // An open dialog returns focus to its button, which therefore has to stay.
      if (!byId("explanation").open) await Promise.all(panels.map((refresh) => refresh()));
    }
  } catch (error) {
    showProblem(error);
    if (error.code === "unauthorized") return;
  }
  setTimeout(poll, PERIOD);
}

function offerTheme() {
  const chosen = localStorage.getItem(THEME);
  if (chosen) document.documentElement.dataset.theme = chosen;
  const dark = chosen ? chosen === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  byId("theme").textContent = dark ? "Light" : "Dark";
}

byId("theme").addEventListener("click", () => {
  localStorage.setItem(THEME, byId("theme").textContent.toLowerCase());
  offerTheme();
});
byId("scope").addEventListener("input", debounced(() => scoped.forEach((refresh) => refresh())));
byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  setToken(byId("token").value.trim());
  byId("token").value = "";
  poll();
});
offerTheme();
poll();
