// A segment's counts, beside what was forecast for them and what is forecast next.

import { plot } from "./charts.js";
import { colour, el, legend, note, show } from "./dom.js";
import { INTERVAL_MS, local, minutes, number, plural } from "./format.js";

const SET_ASIDE = ["excluded", "closed"];

export function countsChart() {
  const chart = el("div", {
    class: "chart tall",
    role: "img",
    "aria-label": "Counts and forecasts",
  });
  const key = el("div", { class: "stack" });

  async function draw(
    { first, origin, stop, prediction, counts, usual, forecasts, periods },
    step,
  ) {
    const place = (moment) => (new Date(moment) - first) / INTERVAL_MS;
    const clocks = Array.from({ length: place(stop) }, (_, at) => local(first + at * INTERVAL_MS));
    // An axis of named intervals keeps apart the two hours that share a name when clocks go back.
    const x = clocks.map(({ date, time, timeZoneName }) => `${date} ${time} ${timeZoneName}`);
    function column(points, name = "count") {
      const byPlace = new Map(points.map((point) => [place(point.timestamp), point[name]]));
      return x.map((_, at) => byPlace.get(at) ?? null);
    }

    const sound = column(counts.filter(({ flag }) => flag === "ok"));
    const masked = column(counts.filter(({ flag }) => flag !== "ok"));
    const [flags, profile] = [column(counts, "flag"), column(usual)];
    const said = forecasts.map(({ forecast }) => forecast[step - 1]);
    const issued = column(said.filter(({ timestamp }) => Date.parse(timestamp) <= origin));
    const [next, lower, upper] = ["count", "lower", "upper"].map((name) =>
      column(prediction?.forecast ?? [], name),
    );
    const spans = [
      ...faultRuns(flags),
      ...periods.map(({ kind, start, end }) => ({
        label: kind,
        shade: "muted",
        from: place(start),
        to: place(end),
      })),
    ]
      .map((span) => ({ ...span, from: Math.max(span.from, 0), to: Math.min(span.to, x.length) }))
      .filter(({ from, to }) => from < to);
    // A broken sensor's counts must not flatten the rest.
    const top = 1.12 * Math.max(4, ...sound, ...profile, ...issued, ...upper);

    const line = (name, y, shade, width, more) => ({
      name,
      x,
      y,
      mode: "lines",
      line: { color: colour(shade), width },
      ...more,
    });
    const unseen = { line: { width: 0 }, hoverinfo: "skip" };
    const [grey, red] = [colour("muted"), colour("bad")];
    const pastName = `Forecast ${minutes(15 * step)} ahead`;
    const traces = [
      line("Usual", profile, "faint", 1.5, {
        line: { color: colour("faint"), width: 1.5, dash: "dot" },
      }),
      { ...line("", lower, "accent"), ...unseen },
      {
        ...line("", upper, "accent"),
        ...unseen,
        fill: "tonexty",
        fillcolor: colour("accent", 0.2),
      },
      line("Count", sound, "ink", 1.3, {
        mode: "lines+markers",
        marker: { size: dotSizes(sound) },
      }),
      line(pastName, issued, "accent", 1.6, {
        mode: "lines+markers",
        marker: { size: dotSizes(issued) },
      }),
      line("Forecast", next, "accent", 3, {
        text: next.map((_, at) => `${number(lower[at])}–${number(upper[at])}`),
        hovertemplate: "%{y:.0f} (%{text})",
      }),
      line(
        "Masked",
        masked.map((count) => count && Math.min(count, 0.94 * top)),
        "bad",
        0,
        {
          mode: "markers",
          marker: { size: 4, color: flags.map((flag) => (SET_ASIDE.includes(flag) ? grey : red)) },
          text: masked.map((count, at) => `${number(count)}, ${flags[at]}`),
          hovertemplate: "%{text}",
        },
      ),
    ];

    const has = (values) => values.some((value) => value != null);
    const entries = [
      ["Count", "ink"],
      has(issued) && [`${pastName}, as issued`, "accent"],
      prediction && ["Next two hours, with 90% band", "accent", "area"],
      has(profile) && ["Usual", "faint", "dotted"],
      spans.some(({ shade }) => shade === "bad") && ["Masked as a sensor fault", "bad", "area"],
      spans.some(({ shade }) => shade === "muted") && ["Excluded or closed", "muted", "area"],
    ];
    const counted = [...flags.keys()].filter((at) => flags[at] != null);
    const unissued = counted.filter((at) => issued[at] == null).length;
    show(
      key,
      legend(entries.filter(Boolean)),
      !counted.length && note("No counts arrived in this period."),
      unissued > 0 &&
        note(
          `No forecasts were issued for ${number(unissued)} of these ${plural(counted.length, "count")}. `,
          "History that is imported, or replayed at full speed, has none.",
        ),
    );

    const upright = (x0, x1, style) => ({
      x0,
      x1,
      y0: 0,
      y1: 1,
      yref: "paper",
      layer: "below",
      ...style,
    });
    const caption = (at, text, shade, xanchor) => ({
      x: at,
      y: 1,
      yref: "paper",
      yanchor: "bottom",
      xanchor,
      text,
      showarrow: false,
      font: { color: colour(shade), size: 11 },
    });
    const now = place(origin) + 0.5;
    const isWide = ({ from, to }) => ((to - from) / x.length) * chart.clientWidth > 60;
    await plot(chart, traces, {
      margin: { l: 36, r: 8, t: 20, b: 24, pad: 4 },
      xaxis: {
        range: [-0.5, x.length - 0.5],
        categoryarray: x,
        ...ticks(clocks, chart.clientWidth),
      },
      yaxis: { range: [-0.02 * top, top], hoverformat: ".0f" },
      shapes: [
        ...spans.map(({ from, to, shade }) =>
          upright(from - 0.5, to - 0.5, {
            type: "rect",
            fillcolor: colour(shade, 0.14),
            line: { width: 0 },
          }),
        ),
        upright(now, now, { type: "line", line: { color: colour("faint"), width: 1 } }),
      ],
      annotations: [
        ...spans
          .filter(isWide)
          .map(({ from, label, shade }) => caption(from - 0.5, label, shade, "left")),
        prediction && caption(now, "now", "muted", "center"),
      ].filter(Boolean),
    });
  }

  return { content: [chart, key], draw };
}

/** A value with no neighbour has no line to show it, so it gets a dot. */
const dotSizes = (values) =>
  values.map((_, at) => (values[at - 1] == null && values[at + 1] == null ? 5 : 0));

/** A missing count does not end a fault. */
function faultRuns(flags) {
  const runs = [];
  let previous;
  flags.forEach((flag, at) => {
    if (flag == null) return;
    if (flag !== "ok" && !SET_ASIDE.includes(flag)) {
      if (flag === previous) runs.at(-1).to = at + 1;
      else runs.push({ label: flag, shade: "bad", from: at, to: at + 1 });
    }
    previous = flag;
  });
  return runs;
}

/** Round local hours, as many as fit, with the date at midnight. */
function ticks(clocks, width) {
  const hoursApart = (80 * clocks.length) / 4 / width;
  const every = [3, 6, 12, 24].find((hours) => hours >= hoursApart) ?? 24;
  const tickvals = [...clocks.keys()].filter(
    (at) => clocks[at].minute === "00" && clocks[at].hour % every === 0,
  );
  const midnight = ({ date, weekday }) => (hoursApart > 24 ? weekday : date);
  return {
    tickvals,
    ticktext: tickvals.map((at) =>
      clocks[at].hour === "00" ? midnight(clocks[at]) : clocks[at].time,
    ),
  };
}
