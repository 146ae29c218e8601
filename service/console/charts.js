// What every chart shares. Plotly reads markup in labels, so users' text is never handed to it.

import { colour, el, empty, legend, show } from "./dom.js";
import { minutes } from "./format.js";

let loading;

/** Plotly is large, so the rest of the page does not wait for it. */
function plotly() {
  loading ??= new Promise((resolve, reject) => {
    const onerror = () => {
      loading = null;
      reject(new Error("the chart library did not load"));
    };
    document.head.append(
      el("script", { src: "console/plotly.min.js", onload: () => resolve(window.Plotly), onerror }),
    );
  });
  return loading;
}

export async function plot(element, traces, { xaxis, yaxis, ...rest }) {
  const Plotly = await plotly();
  if (!element.isConnected) return;
  const axis = { fixedrange: true, zeroline: false, gridcolor: colour("line"), automargin: true };
  const layout = {
    font: { family: getComputedStyle(element).fontFamily, size: 12, color: colour("muted") },
    paper_bgcolor: colour("card"),
    plot_bgcolor: colour("card"),
    margin: { l: 36, r: 8, t: 8, b: 24, pad: 4 },
    showlegend: false,
    hovermode: "x unified",
    hoverlabel: {
      bgcolor: colour("card"),
      bordercolor: colour("line"),
      font: { color: colour("ink") },
    },
    xaxis: {
      ...axis,
      type: "category",
      showgrid: false,
      tickangle: 0,
      spikecolor: colour("faint"),
      spikethickness: 1,
      ...xaxis,
    },
    yaxis: { ...axis, rangemode: "tozero", ...yaxis },
    ...rest,
  };
  await Plotly.react(element, traces, layout, { displayModeBar: false, responsive: true });
}

/** A chart listens to the window until it is told to stop. */
export function releaseCharts(within) {
  for (const chart of within.querySelectorAll(".js-plotly-plot")) window.Plotly.purge(chart);
}

const FORECASTERS = [
  ["served", "Roadcast", "accent"],
  ["last_value", "Last value", "faint"],
  ["last_week", "Last week", "second"],
];

/** The mean absolute error at each step ahead, beside the baselines'. */
export function errorChart() {
  const chart = el("div", {
    class: "chart",
    role: "img",
    "aria-label": "Error at each step ahead",
  });
  const key = el("div");
  async function draw(steps) {
    const scored = FORECASTERS.filter(([name]) =>
      steps.some((step) => step.errors[name].mae != null),
    );
    chart.hidden = !scored.length;
    if (chart.hidden)
      return show(
        key,
        empty("Nothing is scored yet. A forecast is scored when its count arrives."),
      );
    show(key, legend(scored.map(([, ...entry]) => entry)));
    const traces = scored.map(([name, label, shade]) => ({
      name: label,
      x: steps.map((step) => minutes(15 * step.step)),
      y: steps.map((step) => step.errors[name].mae),
      mode: "lines+markers",
      line: { color: colour(shade), width: name === "served" ? 2.5 : 1.5 },
      marker: { size: 5 },
      cliponaxis: false,
    }));
    await plot(chart, traces, { xaxis: { tick0: 1, dtick: 2 }, yaxis: { hoverformat: ".1f" } });
  }
  return { content: [chart, key], draw };
}
