// Says how the server and the workers are, and shows the token form or why there is nothing to show yet.

import { token } from "./api.js";
import { byId, write } from "./dom.js";
import { duration, sentence, whole } from "./format.js";

const FAR_BEHIND = 20_000;
const WAITS = { compiling: "Starting up", replaying: "Loading the corpus", waiting: "Waiting for the corpus" };

function present(screen, status, tone, banner = "") {
  for (const id of ["view", "login", "waiting"]) byId(id).hidden = id !== screen;
  for (const id of ["text", "bar"]) byId(id).hidden = screen !== "view";
  write(byId("status"), status);
  write(byId("banner"), banner);
  byId("status").dataset.tone = tone;
  byId("banner").hidden = !banner;
}

function health({ source, worker_alive: alive, lag, idle_ms: idle }) {
  if (source === "file") return "";
  const worker = alive !== null && (alive ? "A worker is alive" : "No worker is alive");
  const last = idle === null ? "no document yet" : `last document ${duration(idle)} ago`;
  return [worker, lag !== null && `lag ${whole(lag)}`, last].filter(Boolean).join(" · ");
}

export function showStats(stats) {
  if (stats.source === "file") present("view", "Scanned", "good");
  else if (stats.stale) present("view", "Stale", "warn", `These figures may be out of date. ${sentence(stats.stale_reason)}`);
  else if (!stats.worker_alive) present("view", "No worker", "bad", "No worker is running, so new documents wait in Kafka.");
  else if (stats.behind + stats.lag > FAR_BEHIND) present("view", "Catching up", "warn");
  else present("view", "Live", "good");
  write(byId("corpus"), stats.source === "file" ? "" : stats.corpus);
  write(byId("health"), health(stats));
}

/** `hasView` says whether there is an earlier view, which a passing fault should leave in place. */
export function showProblem(error, hasView) {
  write(byId("health"), "");
  if (error.code === "unauthorized") {
    write(byId("login-error"), token.value ? "The server refused that token." : "");
    token.set(null);
    present("login", "Locked", "");
    byId("token").focus();
  } else if (hasView && !WAITS[error.code]) {
    present("view", "Offline", "bad", `${sentence(error.message)} These are the last figures that it gave.`);
  } else {
    present("waiting", WAITS[error.code] ? "Waiting" : "Offline", WAITS[error.code] ? "warn" : "bad");
    write(byId("waiting-title"), WAITS[error.code] ?? "Cannot load the dashboard");
    write(byId("waiting-reason"), sentence(error.message));
  }
}
