// The three charts: size, arrivals and best scores.

import { changed, here } from "./address.js";
import { get } from "./api.js";
import { arrivalsChart, chartArea } from "./chart.js";
import { card, empty, hint, html, write } from "./dom.js";
import { counted, moment, percent, period, roughly, whole } from "./format.js";
import { failure, watch } from "./panel.js";
import { chosenOf } from "./rows.js";

const SPANS = { auto: "Since the start", "2m": "2 minutes", "15m": "15 minutes", "1h": "1 hour", "24h": "24 hours", "30d": "30 days" };

/** A large number with its caption. */
function figure(id) {
  const [number, caption] = [html("strong", { id }, "–"), html("span", { id: `${id}-caption` })];
  const node = html("p", { class: "figure" }, number, " ", caption);
  node.set = (value, words) => {
    write(number, value);
    write(caption, words);
  };
  return node;
}

function historyCards(stats) {
  const [size, rate, sizeChart, rateChart] = [figure("documents"), figure("rate"), chartArea(), chartArea()];
  const [span, isFile] = [chosenOf("span", SPANS), stats.source === "file"];

  function render(reply) {
    const { step_ms: step, points, recent } = reply;
    const arrivals = arrivalsChart(reply);
    size.set(whole(points.at(-1).documents), "");
    // A file has no present, so its figure is the peak.
    if (isFile) rate.set(whole(Math.max(...arrivals.values)), `in the busiest ${period(step)}`);
    else rate.set(whole(recent.added), `in the last ${period(recent.period_ms)}`);
    const nothing = !points.some((point) => point.added || point.documents) && empty("No documents yet.");
    const values = points.map((point) => point.documents);
    const describe = (i) => `${moment(points[i].start_ms, step * points.length)} · ${counted(values[i], "document")}`;
    sizeChart.draw(nothing || { label: "Live documents over time", kind: "line", values, tick: arrivals.tick, describe });
    rateChart.draw(nothing || arrivals);
  }

  const failed = (error) => [sizeChart, rateChart].forEach((chart) => chart.draw(failure(error)));
  watch(() => get("history", { span, scope: here().scope }), render, failed);
  const options = Object.entries(SPANS).map(([value, label]) => html("option", { value, selected: value === span ? "" : undefined }, label));
  const spans = html("select", { "aria-label": "Time span", onchange: ({ target }) => location.assign(changed({ span: target.value })) }, options);
  return [card("Live documents", null, size, sizeChart), card("Arrivals", !isFile && spans, rate, rateChart)];
}

function scoresCard(stats) {
  const [alerts, chart, sample] = [figure("alerts"), chartArea(), hint()];
  let latest, tried;

  function render(reply = latest) {
    latest = reply;
    const { threshold, sampled, documents, counts } = reply;
    write(sample, `${stats.scope && !stats.scoped_token ? "All scopes, " : ""}${whole(sampled)} sampled, by cosine`);
    if (!sampled) {
      alerts.set("–", "");
      return chart.draw(empty("Scores appear as documents arrive."));
    }
    const at = tried ?? threshold;
    const from = (i) => counts.slice(i).reduce((sum, count) => sum + count, 0);
    const share = (tried ? from(Math.round(tried * counts.length)) : reply.reaching_threshold) / sampled;
    alerts.set(sampled < documents ? `≈ ${roughly(share * documents)}` : whole(share * documents), `alerts at ${at}, or ${percent(share)}`);
    const edge = (i) => (i / counts.length).toFixed(2);
    chart.draw({
      label: "How many sampled documents have each best score",
      kind: "bars",
      values: counts,
      tick: String,
      describe: (i) => `${edge(i)} to ${edge(i + 1)}: ${counted(counts[i], "document")}`,
      marker: { at, label: `threshold ${at}` },
    });
  }

  const oninput = ({ target }) => {
    tried = Math.min(Math.max(target.valueAsNumber, 0.02), 0.98);
    if (latest) render();
  };
  const slider = html("input", { type: "range", "aria-label": "Try a threshold", min: 0, max: 1, step: 0.02, value: stats.threshold, oninput });
  watch(() => get("scores"), (reply) => render(reply), (error) => chart.draw(failure(error)));
  return card("Best scores", sample, alerts, html("div", { class: "tried" }, chart, slider));
}

export const trends = (stats) => html("div", { class: "trends" }, historyCards(stats), scoresCard(stats));
