// A line or bars over equal steps. The pointer or the arrow keys read out one step.

import { html, show, svg } from "./dom.js";
import { compact, counted, moment } from "./format.js";

const LEFT = 38;
const TOP = 22;
const BOTTOM = 20;

/** A round number, at least `value`, whose half is whole. */
function ceiling(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10].find((factor) => factor * unit >= value && (factor * unit) % 2 === 0);
}

/**
 * An element that draws a chart at its own size. `draw(chart)` changes the chart, and `draw(node)` shows that instead.
 * A chart has a `label`, `values`, `kind` (line or bars), `tick(share)` and `describe(index)`.
 * It may have a `marker` with a `label`, `at` a share of the width; bars from there on stand out.
 */
export function chartArea(chart = html("span")) {
  const area = html("div", { class: "chart" });
  const pointed = {};
  area.draw = (next = chart) => {
    chart = next;
    if (chart instanceof Node) show(area, chart.cloneNode(true));
    else if (area.clientWidth) draw(area, chart, pointed);
  };
  new ResizeObserver(() => area.draw()).observe(area);
  return area;
}

/** The chart of how many documents arrived in each of a reply's `points`. */
export function arrivalsChart({ step_ms: step, points }) {
  const length = step * points.length;
  return {
    label: "Arrivals over time",
    kind: "bars",
    values: points.map((point) => point.added),
    tick: (share) => moment(points[0].start_ms + share * length, length),
    describe: (i) => `${moment(points[i].start_ms, length)} · ${counted(points[i].added, "document")}`,
  };
}

function draw(panel, { label, values, kind, tick, describe, marker }, pointed) {
  const [width, floor] = [panel.clientWidth, panel.clientHeight - BOTTOM];
  const top = ceiling(Math.max(...values, 2));
  const x = (share) => LEFT + share * (width - LEFT);
  const y = (value) => floor - (value / top) * (floor - TOP);
  const step = (width - LEFT) / values.length;
  const centre = (i) => (kind === "line" ? x(i / (values.length - 1)) : LEFT + (i + 0.5) * step);

  const axes = [0, 0.5, 1].flatMap((share, i) => [
    svg("line", { class: "grid", x1: LEFT, x2: width, y1: y(share * top), y2: y(share * top) }),
    svg("text", { x: LEFT - 7, y: y(share * top) + 4, "text-anchor": "end" }, compact(share * top)),
    svg("text", { x: x(share), y: floor + 16, "text-anchor": ["start", "middle", "end"][i] }, tick(share)),
  ]);
  const path = `M${values.map((value, i) => `${centre(i)},${y(value)}`).join("L")}`;
  const line = () => [
    svg("path", { class: "area", d: `${path}V${floor}H${LEFT}Z` }),
    svg("path", { class: "line", d: path }),
  ];
  const bar = (value, i) => {
    const height = Math.max(floor - y(value), 2);
    const hot = marker && (i + 0.5) / values.length >= Math.min(marker.at, 1 - 0.5 / values.length);
    const box = { x: centre(i) - 0.4 * step, y: floor - height, width: 0.8 * step, height, rx: 1 };
    return value > 0 && svg("rect", { class: hot ? "bar hot" : "bar", ...box });
  };
  const mark = marker && [
    svg("line", { class: "marker", x1: x(marker.at), x2: x(marker.at), y1: TOP - 5, y2: floor }),
    svg("text", { class: "marker-label", x: Math.min(Math.max(x(marker.at), LEFT + 30), width - 46), y: 12, "text-anchor": "middle" }, marker.label),
  ];

  const cursor = svg("line", { class: "cursor", y1: TOP, y2: floor, visibility: "hidden" });
  const readout = svg("text", { class: "readout", x: LEFT, y: 12 });
  const point = (index) => {
    const i = index === undefined ? index : Math.max(0, Math.min(index, values.length - 1));
    pointed.index = i;
    readout.textContent = i === undefined ? "" : describe(i);
    cursor.setAttribute("visibility", i === undefined ? "hidden" : "visible");
    cursor.setAttribute("transform", `translate(${centre(i ?? 0)})`);
  };
  point(pointed.index);
  const events = {
    onpointermove: (event) => point(Math.floor((event.clientX - panel.getBoundingClientRect().left - LEFT) / step)),
    onpointerleave: () => point(undefined),
    onkeydown: ({ key }) => {
      const move = { ArrowLeft: -1, ArrowRight: 1 }[key];
      if (move) point((pointed.index ?? values.length) + move);
      else if (key === "Tab" || key === "Escape") point(undefined);
    },
  };
  const frame = { role: "img", "aria-label": label, tabindex: 0, "data-key": "chart", ...events };
  show(panel, svg("svg", frame, axes, kind === "line" ? line() : values.map(bar), mark, cursor, readout));
}
