// Latency, unaided success and ROHE over the run.

import { byId, figure, make, milliseconds, setAttributes, write } from "./dom.js";

const SERIES = [
  { key: "unaided_success", title: "Unaided success", top: 1, format: (value) => `${Math.round(100 * value)}%` },
  { key: "rohe", title: "ROHE", about: "Return on human effort", format: figure },
  { key: "latency_ms", title: "Latency", format: milliseconds },
];

export class Charts {
  #charts = SERIES.map(build);

  show(points) {
    for (const { key, top, format, value, area, line, span, peak } of this.#charts) {
      const known = points.filter((point) => Number.isFinite(point[key]) && Number.isFinite(point.seconds));
      const values = known.map((point) => point[key]);
      const [low, high] = [Math.min(0, ...values), top ?? Math.max(0, ...values)];
      const [start, end] = [known[0]?.seconds, known.at(-1)?.seconds];
      const x = (point) => (100 * (point.seconds - start)) / (end - start || 1);
      const y = (point) => 98 - (94 * (point[key] - low)) / (high - low || 1);
      const path = known.map((point) => `${x(point).toFixed(1)},${y(point).toFixed(1)}`).join(" ");
      setAttributes(line, { points: path });
      setAttributes(area, { points: known.length > 1 ? `0,100 ${path} 100,100` : "" });
      write(value, known.length ? format(values.at(-1)) : "–");
      write(span, known.length ? `last ${duration(end - start)}` : "no data yet");
      write(peak, known.length ? `peak ${format(Math.max(...values))}` : "");
    }
  }
}

function build(series) {
  const [plot, area, line] = ["svg", "polygon", "polyline"].map((tag) =>
    document.createElementNS("http://www.w3.org/2000/svg", tag),
  );
  setAttributes(plot, { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": true });
  plot.append(area, line);
  const [value, span, peak] = [make("strong", "", "–"), make("span", "", "no data yet"), make("span")];
  const chart = make("figure", "", make("figcaption", "", series.title), value, plot, make("p", "", span, peak));
  setAttributes(chart, { "data-series": series.key, title: series.about ?? series.title });
  byId("charts").append(chart);
  return { ...series, value, area, line, span, peak };
}

function duration(seconds) {
  if (seconds < 100) return `${Math.round(seconds)} s`;
  return seconds < 6000 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}
