// The fleet at a glance.

import { get } from "./api.js";
import { errorChart } from "./charts.js";
import { card, el, note, show, tile } from "./dom.js";
import { duration, number, percent, plural } from "./format.js";
import { listing } from "./listing.js";
import { errorTile, timeline } from "./parts.js";
import { welcome } from "./welcome.js";

export function fleetView(settings, refresh) {
  const lead = el("div", { class: "lead" });
  const tiles = el("div", { class: "tiles" });
  const decisions = el("ol", { class: "timeline", tabindex: 0, "aria-label": "Decisions" });
  const errors = errorChart();
  const table = listing(settings, refresh);
  const overview = [
    lead,
    tiles,
    el(
      "div",
      { class: "pair" },
      card("Error by time ahead", note("Vehicles per 15 min, over about a day"), errors.content),
      card("Latest decisions", null, decisions),
    ),
    table.content,
  ];
  const firstSteps = welcome();

  function tick(status) {
    // Retired segments can still be listed when there are no others.
    const isNew = !status.segments && !status.stream_time;
    firstSteps.hidden = !isNew;
    for (const part of overview) part.hidden = isNew;
    show(lead, el("h1", {}, headline(status)), note(standing(status)));
    show(tiles, freshness(status), fleetAccuracy(status), faults(status), repairs(status));
  }

  async function update(status) {
    tick(status);
    if (!firstSteps.hidden) return;
    const listDecisions = async () =>
      show(decisions, timeline((await get("events", { limit: 30 })).events, { named: true }));
    await Promise.all([table.update(), listDecisions(), errors.draw(status.steps)]);
  }

  return { title: "Fleet", content: [firstSteps, ...overview], update, tick };
}

const faulty = (status) => status.segments - status.sensors.ok;

function headline(status) {
  const found = [
    faulty(status) && plural(faulty(status), "faulty sensor"),
    status.on_fallback && `${plural(status.on_fallback, "model")} under repair`,
    status.escalated && `${plural(status.escalated, "model")} that repairs cannot fix`,
  ].filter(Boolean);
  const summary = found.length ? new Intl.ListFormat("en-GB").format(found) : "no faults";
  return `${plural(status.segments, "segment")}, ${found.length ? "with " : ""}${summary}`;
}

function standing({ overall: { errors }, trained_through, timezone }) {
  const [name, baseline] = [
    ["repeating the last count", errors.last_value.mae],
    ["repeating last week", errors.last_week.mae],
  ].reduce((best, other) => (other[1] != null && other[1] < best[1] ? other : best));
  const gain = 1 - errors.served.mae / baseline;
  return [
    baseline > 0 &&
      `Forecast error is ${percent(Math.abs(gain))} ${gain < 0 ? "above" : "below"} that of ${name}. `,
    trained_through ? `Trained through ${trained_through}. ` : "Not yet retrained. ",
    `Times are in ${timezone ?? "UTC"}.`,
  ];
}

function freshness({ live, feed_silence_seconds, caught_up }) {
  if (!live) return tile("Newest counts", "None", "Waiting for the first live one");
  const detail = caught_up ? "All judged and trained on" : "Being judged and trained on";
  return tile("Newest counts", `${duration(feed_silence_seconds)} ago`, detail);
}

function fleetAccuracy(status) {
  const { overall, good_geh_segments: share } = status;
  const detail =
    share == null
      ? "Not scored yet"
      : `${percent(overall.errors.served.good_geh_share, 1)} of single forecasts`;
  return [errorTile(overall), tile("Segments with GEH under 5", percent(share, 1), detail)];
}

function faults(status) {
  const kinds = Object.entries(status.sensors).filter(([kind, count]) => kind !== "ok" && count);
  const detail =
    kinds.map(([kind, count]) => `${number(count)} ${kind}`).join(", ") || "All are counting";
  return tile(
    "Faulty sensors",
    number(faulty(status)),
    detail,
    kinds.length ? { tone: "bad", href: "#/?state=faulty" } : {},
  );
}

function repairs({ on_fallback, escalated, repairs: { failed = 0, ...won } }) {
  const repaired = Object.values(won).reduce((sum, count) => sum + count, 0);
  const detail = `${number(repaired)} repaired so far${failed ? `, ${plural(failed, "failure")}` : ""}`;
  const attention = { tone: escalated ? "bad" : "warn", href: "#/?state=repairing" };
  return tile(
    "Models under repair",
    number(on_fallback),
    detail,
    on_fallback || escalated ? attention : {},
  );
}
