// The three charts: size, ingest rate and best scores.

import { get, newestOnly } from "./api.js";
import { clearChart, drawChart } from "./chart.js";
import { byId, empty, failure } from "./dom.js";
import { DAY, HOUR, MINUTE, compact, counted, moment, percent, whole } from "./format.js";

const UNITS = [["second", 1000], ["minute", MINUTE], ["hour", HOUR], ["day", DAY]];
const LATEST_STEPS = 5;

function showHistory({ axis, step_ms: step, points }, source) {
  const length = step * points.length;
  const tick = (share) => moment(points[0].start_ms + share * length, length);
  const when = (i) => moment(points[i].start_ms, length);
  byId("span").hidden = source === "file";
  byId("axis").textContent = axis === "timestamp" ? "By the documents’ own times" : "";

  // A live stream's last step is still filling. A file has no present, so its figure is the peak.
  const latest = points.slice(-LATEST_STEPS - 1, -1).reduce((sum, point) => sum + point.added, 0) / LATEST_STEPS;
  const peak = Math.max(...points.map((point) => point.added));
  const [unit, size] = UNITS.find(([, size]) => (peak * size) / step >= 1 && size >= step / 30) ?? UNITS[peak ? 3 : 0];
  const rates = points.map((point) => (point.added * size) / step);
  byId("rate").textContent = compact(((source === "file" ? peak : latest) * size) / step);
  byId("rate-unit").textContent = `per ${unit}${source === "file" ? " at the peak" : ""}`;

  if (!points.some((point) => point.added || point.documents)) {
    clearChart(byId("size-chart"), empty("No documents yet."));
    clearChart(byId("rate-chart"), empty("Nothing has arrived yet."));
    return;
  }
  drawChart(byId("size-chart"), {
    label: "Live documents over time",
    kind: "line",
    values: points.map((point) => point.documents),
    tick,
    describe: (i) => `${when(i)} · ${counted(points[i].documents, "document")}`,
  });
  drawChart(byId("rate-chart"), {
    label: `Documents per ${unit} over time`,
    kind: "bars",
    values: rates,
    tick,
    describe: (i) => `${when(i)} · ${compact(rates[i])} per ${unit}`,
  });
}

function showScores({ threshold, sampled, reaching_threshold: reaching, counts }) {
  byId("sample").textContent = sampled ? `A sample of ${counted(sampled, "document")}` : "";
  byId("reaching").textContent = sampled ? percent(reaching / sampled) : "–";
  byId("threshold").textContent = "reach the threshold";
  if (!sampled) return clearChart(byId("score-chart"), empty("Scores appear as documents arrive."));
  const edge = (i) => (i / counts.length).toFixed(2);
  const from = (i) => counts.slice(i).reduce((sum, count) => sum + count) / sampled;
  drawChart(byId("score-chart"), {
    label: "How many sampled documents have each best score",
    kind: "bars",
    values: counts,
    tick: String,
    describe: (i) => `${edge(i)} to ${edge(i + 1)}: ${whole(counts[i])} · ${percent(from(i))} reach ${edge(i)}`,
    marker: { at: threshold, label: `threshold ${threshold}` },
  });
}

/** Returns what refreshes the charts. */
export function trends(view) {
  const history = newestOnly(
    () => get("history", { span: byId("span").value }),
    (reply) => showHistory(reply, view.stats.source),
    (error) => ["size-chart", "rate-chart"].forEach((id) => clearChart(byId(id), failure(error))),
  );
  const scores = newestOnly(() => get("scores"), showScores, (error) => clearChart(byId("score-chart"), failure(error)));
  byId("span").addEventListener("change", history);
  return () => Promise.all([history(), scores()]);
}
