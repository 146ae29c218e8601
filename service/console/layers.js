// What the map can be coloured by.
//
// A layer has `grades`, each [label, shade, width] and the least notable first, and `rate`, which
// resolves to a function from a place to {grade, weight, figure, detail}. The heaviest are listed.

import { get } from "./api.js";
import { number, percent, plural, signed } from "./format.js";
import { FAULTS, TRAILING } from "./parts.js";

const RISKS_ASKED_FOR = 5000;
const FEW_VEHICLES = 20;
const NO_DETECTOR = { grade: 0, detail: "No detector" };

/** Which of the rising bounds a value has reached, from 0 for none. */
const band = (value, bounds) => bounds.filter((bound) => value >= bound).length;

export const traffic = {
  title: "Against usual",
  about: "The forecast for the next 15 minutes, against the usual count then.",
  heading: "Furthest from usual",
  nothing: "Every segment is close to its usual count.",
  grades: [
    ["Not known", "unknown", 0.7],
    ["Within 10%", "level", 0.8],
    ["10% quieter", "less", 1],
    ["10% busier", "more", 1],
    ["30% quieter", "much-less", 1.3],
    ["30% busier", "much-more", 1.3],
  ],
  order: [4, 2, 1, 3, 5, 0],
  rate:
    async () =>
    ({ segment }) => {
      if (!segment) return NO_DETECTOR;
      const { forecast, usual } = segment;
      if (usual == null)
        return { grade: 0, detail: `Forecast ${number(forecast)}; no usual count yet` };
      // Three vehicles in place of two is not a busy road.
      const change = (forecast - usual) / Math.max(usual, FEW_VEHICLES);
      const grade = [4, 2, 1, 3, 5][band(change, [-0.3, -0.1, 0.1, 0.3])];
      return {
        grade,
        weight: grade > 1 && Math.abs(forecast - usual) / Math.sqrt(forecast + usual),
        figure: `${number(forecast)} vs ${number(usual)}`,
        detail: `Forecast ${number(forecast)}, usually ${number(usual)}`,
      };
    },
};

export const health = {
  title: "Health",
  about: "Sensors that are faulty, and models that are under repair or trail a simpler forecast.",
  heading: "In need of attention",
  nothing: "Every segment is healthy.",
  grades: [
    ["No detector", "unknown", 0.7],
    ["Healthy", "level", 0.8],
    ["Trails a simpler forecast", "less", 1.1],
    ["Under repair", "more", 1.6],
    ["Faulty sensor", "much-more", 1.6],
  ],
  rate:
    async () =>
    ({ segment }) => {
      if (!segment) return NO_DETECTOR;
      const { fault, under_repair, error_ratio } = segment;
      if (under_repair)
        return { grade: 3, weight: 1e9, figure: "repair", detail: "Its model is under repair" };
      if (fault) return { grade: 4, weight: 1e6, figure: fault, detail: FAULTS[fault] };
      if (error_ratio < TRAILING) return { grade: 1, detail: "Healthy" };
      const figure = `${number(error_ratio, 1)}× the error`;
      return { grade: 2, weight: error_ratio, figure, detail: `${figure} of a simpler forecast` };
    },
};

export const risk = {
  title: "Incident risk",
  about: "The chance of at least one incident in the next 24 hours.",
  heading: "Most at risk",
  nothing: "No incidents have been sent. POST them to /incidents.",
  grades: [
    ["Not ranked", "unknown", 0.7],
    ["Below the mean", "level", 0.8],
    ["Above it", "some", 1],
    ["Twice the mean", "more", 1.1],
    ["Three times or more", "much-more", 1.3],
  ],
  async rate() {
    const { segments } = await get("predict/incidents", { hours: 24, limit: RISKS_ASKED_FOR });
    const mean = segments.reduce((sum, { probability }) => sum + probability / segments.length, 0);
    const risks = new Map(segments.map((each) => [each.segment_id, each]));
    return ({ segment }) => {
      if (!segment) return NO_DETECTOR;
      const { probability, past_incidents } = risks.get(segment.segment_id) ?? {};
      if (probability == null)
        return { grade: 0, detail: `Not among the ${number(RISKS_ASKED_FOR)} most at risk` };
      if (!probability) return { grade: 0, detail: "No incidents are known" };
      const figure = percent(probability, probability < 0.01 ? 2 : 1);
      const detail = `${figure} chance in 24 hours; ${plural(past_incidents, "past incident")}`;
      return {
        grade: 1 + band(probability / mean, [1, 2, 3]),
        weight: probability,
        figure,
        detail,
      };
    };
  },
};

/** `ask` resolves to the flows by road, none while all are open, and the set of closed roads. */
export const diversion = (ask) => ({
  title: "Close roads",
  about:
    "Click roads to close them, and see where their traffic goes. This is a what-if: it changes nothing.",
  heading: "Largest changes, in vehicles an hour",
  grades: [
    ["Much the same", "level", 0.8],
    ["Less traffic", "less", 1],
    ["More traffic", "more", 1],
    ["Much less", "much-less", 1.4],
    ["Much more", "much-more", 1.4],
    ["Closed", "ink", 1.3],
  ],
  order: [3, 1, 0, 2, 4, 5],
  async rate() {
    const { flows, closed } = await ask();
    const largest = flows.reduce((most, { change }) => Math.max(most, Math.abs(change)), 1);
    return ({ road }) => {
      if (road == null) return { grade: 0, detail: "Not on the road network" };
      if (closed.has(road)) return { grade: 5, crossed: true, detail: "Closed. Click to open it" };
      if (!flows.length) return { grade: 0, detail: "Click to close it" };
      const { flow, change } = flows[road];
      const grade = [3, 1, 0, 2, 4][band(change / largest, [-0.3, -0.06, 0.06, 0.3])];
      const figure = signed(change);
      return {
        grade,
        weight: grade && Math.abs(change),
        figure,
        detail: `${number(flow)} vehicles an hour (${figure})`,
      };
    };
  },
});
