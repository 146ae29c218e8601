// Pieces that more than one view shows.

import { el, empty, note, state, tile } from "./dom.js";
import { capital, endOf, number, when } from "./format.js";

export const FAULTS = {
  dead: "Counts zero where there must be traffic",
  stuck: "Repeats one value",
  impossible: "Counts more than the road can carry",
  spike: "Jumps far from what is usual",
  silent: "Sends nothing",
};

export const MODELS = {
  shared: "Shared",
  adapted: "Adapted",
  fallback: "Fallback",
  repaired: "Repaired",
};

const EVENTS = {
  retrain: ["Retrained"],
  fallback: ["Model withdrawn", "warn"],
  repair: ["Repair", "good"],
  change: ["Lasting change"],
  operator: ["Operator"],
  kafka: ["Kafka", "warn"],
};

const CANDIDATES = {
  shrink_perturb: "its own weights, shrunk and perturbed,",
  restart_shared: "a restart from the shared weights",
  restart_random: "a restart from random weights",
};

/** The error ratio from which /segments ranks a segment among the worst. */
export const TRAILING = 1.25;

export const segmentAddress = (id) => `#/segment/${encodeURIComponent(id)}`;
export const segmentLink = (id) => el("a", { href: segmentAddress(id) }, id);

/** Everything that is wrong with a segment, or else that nothing is. */
export function states(segment) {
  if (segment.retired) return [state("note", "Retired")];
  const found = [
    segment.faulty && state("bad", `Sensor: ${segment.sensor}`),
    segment.escalated && state("bad", "Repairs failing"),
    segment.model.source === "fallback" && state("warn", "Under repair"),
  ].filter(Boolean);
  if (found.length) return found;
  if (!segment.last_count_at) return [state("note", "No counts yet")];
  if (segment.error_ratio >= TRAILING) return [state("warn", "Trails a simpler forecast")];
  return [segment.stale ? state("warn", "Counts are late") : state("good", "Healthy")];
}

export function errorTile({ errors: { served, last_value, last_week } }) {
  const baselines = `Last value ${number(last_value.mae, 1)}, last week ${number(last_week.mae, 1)}`;
  return tile(
    "Mean error, in vehicles",
    number(served.mae, 1),
    served.mae == null ? "Not scored yet" : baselines,
  );
}

export function timeline(events, { named }) {
  if (!events.length) return empty("Nothing yet. The first retrain comes at local midnight.");
  return events.map(({ kind, segment_id, reason, stream_time, recorded_at, actor, figures }) => {
    const [title, tone] =
      figures.winner === "failed" ? ["Repair failed", "bad"] : (EVENTS[kind] ?? [kind]);
    const { error_before: before, error_after: after } = figures;
    const detail = [
      capital(
        figures.winner in CANDIDATES
          ? reason.replace(figures.winner, CANDIDATES[figures.winner])
          : reason,
      ),
      kind === "repair" &&
        after != null &&
        `Error ${before == null ? "" : `${number(before, 1)} → `}${number(after, 1)}`,
      actor && `By ${actor}`,
    ];
    return el(
      "li",
      {},
      el("time", {}, when(endOf(stream_time) ?? recorded_at)),
      el(
        "div",
        {},
        el("b", { class: tone }, title),
        named && segment_id != null && [" ", segmentLink(segment_id)],
        note(`${detail.filter(Boolean).join(". ")}.`),
      ),
    );
  });
}

/** Keep a view's settings in the address, so that it can be reloaded and shared. */
export function remember(path, settings) {
  const query = new URLSearchParams(settings).toString();
  history.replaceState(null, "", query ? `${path}?${query}` : path);
}
