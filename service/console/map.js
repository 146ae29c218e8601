// The fleet on a map, with the most notable segments listed beside it.

import { get } from "./api.js";
import { closing } from "./closing.js";
import { choice, el, empty, legend, note, show } from "./dom.js";
import { number } from "./format.js";
import { diversion, health, risk, traffic } from "./layers.js";
import { remember, segmentAddress, segmentLink } from "./parts.js";
import { Sheet } from "./sheet.js";

const LISTED = 10;

export function mapView(settings, refresh) {
  const layers = { traffic, health, risk };
  let chosen = settings.get("by");
  let roads, closures;

  const sheet = new Sheet({
    describe: ({ id, detail }) => [el("b", {}, id), note(detail)],
    pick({ segment, road }) {
      if (chosen === "closing" && road != null) closures.toggle(road);
      else if (segment) location.hash = segmentAddress(segment.segment_id);
    },
  });
  const [switcher, about, key, notable, unplaced] = Array.from({ length: 5 }, () => el("div"));
  const whatIf = el("div", { class: "stack" });
  const atlas = el(
    "div",
    { class: "atlas" },
    el("div", { class: "stack" }, sheet.element, key),
    el("aside", { class: "stack" }, about, whatIf, notable),
  );
  const content = el(
    "section",
    { class: "card" },
    el("header", {}, el("h1", {}, "Map"), switcher),
    atlas,
    unplaced,
  );

  show(about, note("Working out each segment's usual day…"));

  function changed() {
    const closed = chosen === "closing" ? [...closures.ids] : [];
    remember("#/map", [["by", chosen], ...closed.map((id) => ["close", id])]);
    refresh();
  }

  async function prepare() {
    roads = await get("map/roads");
    if (roads.segment_id.length) {
      closures = closing(roads, settings.getAll("close"), changed);
      layers.closing = diversion(closures.ask);
      show(whatIf, closures.content);
    }
    if (!Object.hasOwn(layers, chosen)) chosen = "traffic";
    const titles = Object.fromEntries(
      Object.entries(layers).map(([name, { title }]) => [name, title]),
    );
    const choose = (name) => {
      chosen = name;
      changed();
    };
    show(switcher, choice("Colour by", titles, chosen, choose));
  }

  async function update(status) {
    if (!roads) await prepare();
    const layer = layers[chosen];
    const [columns, rate] = await Promise.all([get("map"), layer.rate()]);
    const places = placesOf(columns, roads);
    const marks = places.map((place) => {
      const rating = rate(place);
      const [, shade, width] = layer.grades[rating.grade];
      return Object.assign(place, rating, { shade, width });
    });
    atlas.hidden = switcher.hidden = !marks.length;
    whatIf.hidden = layer !== layers.closing;
    show(about, note(layer.about));
    show(key, legend(keyOf(layer, marks)));
    show(notable, ranking(layer, marks));
    show(unplaced, remarkOnUnplaced(marks, status.segments));
    sheet.draw(
      marks.sort((a, b) => a.grade - b.grade),
      linksOf(columns, marks),
    );
  }

  return { title: "Map", content, update };
}

/** A line for each road, with its detectors, and a dot for each detector that is on none. */
function placesOf({ links, ...columns }, roads) {
  const names = Object.keys(columns);
  const segments = columns.segment_id.map((_, at) => {
    const segment = {};
    for (const name of names) segment[name] = columns[name][at];
    return segment;
  });
  const isDrawn = (road) => road != null && !roads.ends[road].includes(null);
  const someRoad = roads.ends.find((_, road) => isDrawn(road));
  const geographic = roads.geographic || !someRoad;
  const latitudes = columns.latitude.filter((latitude) => latitude != null);
  const middle =
    someRoad?.[1] ?? latitudes.reduce((sum, latitude) => sum + latitude / latitudes.length, 0);
  const narrowing = geographic ? Math.cos((middle * Math.PI) / 180) : 1;
  const line = (road, id, segment) => {
    const [x0, y0, x1, y1] = roads.ends[road];
    return { id, road, segment, from: [x0 * narrowing, y0], to: [x1 * narrowing, y1] };
  };

  const counted = new Set(columns.road);
  const places = roads.segment_id.flatMap((id, road) =>
    isDrawn(road) && !counted.has(road) ? [line(road, id)] : [],
  );
  const crowd = new Map();
  for (const segment of segments) {
    const { segment_id: id, road, longitude, latitude } = segment;
    if (isDrawn(road)) places.push(line(road, id, segment));
    else if (geographic && longitude != null && latitude != null) {
      const spot = `${longitude} ${latitude}`;
      const twins = crowd.get(spot) ?? 0;
      crowd.set(spot, twins + 1);
      places.push({ id, road, segment, twins, from: [longitude * narrowing, latitude], to: null });
    }
  }
  return places;
}

/** Without roads to go by, the links between dots give the map its shape. */
function linksOf({ segment_id, links }, marks) {
  const dots = new Map(marks.filter(({ to }) => !to).map(({ id, from }) => [id, from]));
  return links
    .map(([from, to]) => ({ from: dots.get(segment_id[from]), to: dots.get(segment_id[to]) }))
    .filter(({ from, to }) => from && to);
}

function keyOf({ grades, order = [...grades.keys()] }, marks) {
  const isShown = (grade) =>
    grades[grade][1] !== "unknown" || marks.some((mark) => mark.grade === grade);
  return order.filter(isShown).map((grade) => {
    const [label, shade] = grades[grade];
    return [label, shade, label === "Closed" && "dotted"];
  });
}

function ranking({ heading, nothing }, marks) {
  const heaviest = marks.filter(({ weight }) => weight).sort((a, b) => b.weight - a.weight);
  if (!heaviest.length) return nothing && empty(nothing);
  const rows = heaviest
    .slice(0, LISTED)
    .map(({ id, segment, figure }) =>
      el(
        "tr",
        {},
        el("td", { class: "name" }, segment ? segmentLink(id) : id),
        el("td", { class: "number" }, figure),
      ),
    );
  return [el("h2", {}, heading), el("table", {}, el("tbody", {}, rows))];
}

function remarkOnUnplaced(marks, segments) {
  const absent = segments - marks.filter(({ segment }) => segment).length;
  if (marks.length)
    return (
      absent > 0 && note(`Not shown, for want of coordinates: ${number(absent)} of the segments.`)
    );
  const example = { segments: [{ segment_id: "A12-N", latitude: 52.37, longitude: 4.9 }] };
  return el(
    "div",
    { class: "stack welcome" },
    el("h2", {}, "No segment has coordinates"),
    el(
      "p",
      {},
      "Give them some, or set ROADCAST_NETWORK to a road network, which also lets you close roads here.",
    ),
    el(
      "pre",
      {},
      `curl -X PUT ${new URL("segments", location)} -H 'Content-Type: application/json' \\\n  -d '${JSON.stringify(example)}'`,
    ),
  );
}
