// One segment: its counts and forecasts, its history, and what an operator can do about it.

import { get, send } from "./api.js";
import { errorChart } from "./charts.js";
import { countsChart } from "./counts.js";
import { ask, button, card, choice, el, empty, field, note, notice, show, tile } from "./dom.js";
import {
  INTERVAL_MS,
  capital,
  endOf,
  inputValue,
  local,
  number,
  percent,
  plural,
  when,
} from "./format.js";
import { FAULTS, MODELS, errorTile, segmentLink, states, timeline } from "./parts.js";

const DAY_MS = 86_400_000;

export function segmentView(id, refresh) {
  const view = { days: "1", step: "4" };
  const set = (name) => (value) => {
    view[name] = value;
    refresh();
  };
  let shown;

  const lead = el("div", { class: "lead" });
  const outcome = el("div", { role: "status" });
  const tiles = el("div", { class: "tiles" });
  const decisions = el("ol", { class: "timeline", tabindex: 0, "aria-label": "Decisions" });
  const [ahead, periods, missing] = [
    el("div", { class: "scroll", tabindex: 0 }),
    el("div", { class: "scroll" }),
    el("div"),
  ];
  const [counts, errors] = [countsChart(), errorChart()];
  const actions = el(
    "div",
    { class: "row" },
    button("Exclude a period…", exclude),
    button("Repair model", repair),
  );
  const chartControls = [
    choice(
      "Past forecasts",
      { 1: "15 min ahead", 4: "1 h ahead", 8: "2 h ahead" },
      view.step,
      set("step"),
    ),
    choice("Period", { 1: "Day", 3: "3 days", 7: "Week" }, view.days, set("days")),
  ];
  const parts = [
    el("div", { class: "stack" }, el("div", { class: "row" }, lead, actions), outcome),
    tiles,
    card("Vehicles per 15 minutes", chartControls, counts.content, ahead),
    el(
      "div",
      { class: "pair" },
      card("Error by time ahead", note("Vehicles per 15 min, over about a day"), errors.content),
      card("Retrains and repairs", null, decisions),
    ),
    card("Exclusions and closures", null, periods),
  ];
  for (const part of [missing, ...parts]) part.hidden = true;

  async function act(done, method, path) {
    try {
      await send(method, path);
      show(outcome, notice("good", done));
      refresh();
    } catch (error) {
      show(outcome, notice("bad", `Nothing was changed: ${error.message}.`));
    }
  }

  function repair() {
    act(
      "A repair is queued. Its outcome will appear under Retrains and repairs.",
      "POST",
      `segment/repair?${new URLSearchParams({ segment_id: id })}`,
    );
  }

  async function exclude() {
    const { zone, end } = shown;
    const moment = (label, name, at) =>
      field(`${label} (${zone ?? "UTC"})`, {
        name,
        type: "datetime-local",
        required: true,
        value: inputValue(at),
      });
    const content = [
      note(
        "Its counts are kept, but left out of training, profiles and scoring. You can cancel it later.",
      ),
      moment("From", "start", end - 4 * INTERVAL_MS),
      moment("Until", "end", end),
      field("Reason", {
        name: "reason",
        required: true,
        maxlength: 500,
        placeholder: "Resurfacing",
      }),
    ];
    const stamp = (value) => `${value}:00${zone ? "" : "Z"}`;
    const submit = (form) =>
      send("POST", "exclusions", {
        segment_id: id,
        start: stamp(form.start),
        end: stamp(form.end),
        reason: form.reason,
      });
    if (await ask("Exclude a period", content, "Exclude", submit)) {
      show(outcome, notice("good", "The period is excluded."));
      refresh();
    }
  }

  function periodRow({ id: key, kind, segment_id, start, end, reason, actor }) {
    const cancel = () => act(`The ${kind} is cancelled.`, "DELETE", `${kind}s/${key}`);
    return el(
      "tr",
      { "data-period": key },
      el(
        "td",
        {},
        kind === "closure" ? "Closed" : "Excluded",
        segment_id == null && ", whole fleet",
      ),
      el("td", {}, `${when(start)} to ${when(end)}`),
      el("td", { class: "name" }, reason),
      el("td", { class: "note" }, `by ${actor}`),
      el(
        "td",
        { class: "number" },
        segment_id != null &&
          button("Cancel", cancel, { "aria-label": `Cancel the ${kind} from ${when(start)}` }),
      ),
    );
  }

  async function update(status) {
    const segment = await get("segment", { segment_id: id }).catch((error) => {
      if (![404, 422].includes(error.status)) throw error;
    });
    missing.hidden = Boolean(segment);
    if (!segment) {
      for (const part of parts) part.hidden = true;
      return show(
        missing,
        empty(`There is no segment “${id}”. `, el("a", { href: "#/" }, "Search the fleet.")),
      );
    }
    const record = await fetchRecord(segment, Number(view.days));
    shown = { zone: status.timezone, end: record.origin + INTERVAL_MS };
    for (const part of parts) part.hidden = false;
    actions.hidden = segment.retired;
    show(lead, el("h1", {}, id), note(states(segment), " · ", description(segment)));
    show(
      tiles,
      nextTile(record.prediction),
      errorTile(segment.overall),
      gehTile(segment.overall),
      sensorTile(segment),
      modelTile(segment),
    );
    show(ahead, record.prediction && forecastTable(record.prediction.forecast));
    show(decisions, timeline(segment.events, { named: false }));
    show(
      periods,
      record.periods.length
        ? el("table", {}, el("tbody", {}, record.periods.map(periodRow)))
        : note("None."),
    );
    await Promise.all([counts.draw(record, Number(view.step)), errors.draw(segment.steps)]);
  }

  return { title: id, content: [missing, ...parts], update };
}

async function fetchRecord({ segment_id, retired, last_count_at }, days) {
  const prediction = retired ? null : await get("predict", { segment_id });
  const origin =
    Date.parse(prediction?.origin ?? last_count_at ?? "") ||
    Math.floor(Date.now() / INTERVAL_MS) * INTERVAL_MS;
  const [first, stop] = [origin - days * DAY_MS, origin + 9 * INTERVAL_MS];
  const span = (from) => ({
    segment_id,
    from: new Date(from).toISOString(),
    to: new Date(stop).toISOString(),
  });
  const [{ counts }, { usual }, { forecasts }, { exclusions }, { closures }] = await Promise.all([
    get("counts", span(first)),
    get("usual", span(first)),
    get("forecasts", span(first - 8 * INTERVAL_MS)),
    get("exclusions", { segment_id }),
    get("closures", { segment_id }),
  ]);
  const periods = [
    ...exclusions.map((period) => ({ ...period, kind: "exclusion" })),
    ...closures.map((period) => ({ ...period, kind: "closure" })),
  ].sort((a, b) => b.start.localeCompare(a.start));
  return { first, origin, stop, prediction, counts, usual, forecasts, periods };
}

function description({ road_class, lanes, replaces, neighbours, last_count_at }) {
  const shown = neighbours.slice(0, 3);
  const facts = [
    last_count_at && `Counts up to ${when(endOf(last_count_at))}`,
    road_class,
    lanes && plural(lanes, "lane"),
    replaces && ["Replaces ", segmentLink(replaces)],
    shown.length && [
      "Next to ",
      shown.map((id, at) => [at > 0 && ", ", segmentLink(id)]),
      neighbours.length > shown.length && ` and ${neighbours.length - shown.length} more`,
    ],
  ];
  return facts.filter(Boolean).map((fact, at) => [at > 0 && " · ", fact]);
}

function nextTile(prediction) {
  if (!prediction)
    return tile("Next 15 minutes", number(null), "A retired segment has no forecast");
  const { count, lower, upper } = prediction.forecast[0];
  return tile(
    "Next 15 minutes",
    number(count),
    `Vehicles, likely ${number(lower)} to ${number(upper)}`,
  );
}

function gehTile({ errors: { served }, coverage }) {
  const detail =
    coverage == null ? "Not scored yet" : `${percent(coverage)} of counts in the 90% band`;
  return tile("Forecasts with GEH under 5", percent(served.good_geh_share), detail);
}

function sensorTile({ sensor, faulty }) {
  if (sensor === "ok") return tile("Sensor", "OK", "No fault found");
  if (!faulty) return tile("Sensor", "Waiting", "For its first live count");
  return tile("Sensor", capital(sensor), FAULTS[sensor], { tone: "bad" });
}

function modelTile({ model: { source, trained_through } }) {
  const detail = trained_through
    ? `Trained through ${trained_through}`
    : "Its first retrain is at midnight";
  return tile("Model", MODELS[source], detail, source === "fallback" ? { tone: "warn" } : {});
}

function forecastTable(steps) {
  const row = (title, tag, cell) =>
    el(
      "tr",
      {},
      el("th", { scope: "row" }, title),
      steps.map((step) => el(tag, { class: "number" }, cell(step))),
    );
  return el(
    "table",
    { "aria-label": "The next two hours" },
    el(
      "thead",
      {},
      row("Next two hours", "th", (step) => local(step.timestamp).time),
    ),
    el(
      "tbody",
      {},
      row("Forecast", "td", (step) => number(step.count)),
      row("90% band", "td", (step) => `${number(step.lower)}–${number(step.upper)}`),
    ),
  );
}
