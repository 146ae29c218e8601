// Numbers, and times as the clocks beside the roads show them, wherever the reader is.

export const INTERVAL_MS = 15 * 60_000;
const NONE = "–";

let zone;
let parts;

export function useZone(name) {
  if (name === zone) return;
  zone = name;
  parts = new Intl.DateTimeFormat("en-GB", {
    timeZone: name,
    hourCycle: "h23",
    weekday: "short",
    day: "numeric",
    month: "short",
    year: "numeric",
    hour: "2-digit",
    minute: "2-digit",
    timeZoneName: "short",
  });
}

export function local(moment) {
  const named = Object.fromEntries(
    parts.formatToParts(new Date(moment)).map((part) => [part.type, part.value]),
  );
  const [date, time] = [
    `${named.weekday} ${named.day} ${named.month}`,
    `${named.hour}:${named.minute}`,
  ];
  return { ...named, date, time };
}

export function when(moment) {
  if (!moment) return NONE;
  const { date, time } = local(moment);
  return `${date} ${time}`;
}

/** The value of a datetime-local input. Swedish dates are written as ISO 8601 writes them. */
export const inputValue = (moment) =>
  new Date(moment).toLocaleString("sv", { timeZone: zone }).replace(" ", "T").slice(0, 16);

/** A count is stamped with its interval's start, and is complete at its end. */
export const endOf = (stamp) => stamp && Date.parse(stamp) + INTERVAL_MS;

const formats = [0, 1, 2].map(
  (digits) =>
    new Intl.NumberFormat("en", { minimumFractionDigits: digits, maximumFractionDigits: digits }),
);
export const number = (value, digits = 0) => (value == null ? NONE : formats[digits].format(value));
export const percent = (share, digits = 0) =>
  share == null ? NONE : `${number(100 * share, digits)}%`;
export const signed = (value) => `${value < 0 ? "−" : "+"}${number(Math.abs(value))}`;
export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const capital = (text) => text[0].toUpperCase() + text.slice(1);
export const minutes = (count) => (count % 60 ? `${count} min` : `${count / 60} h`);

export function duration(seconds) {
  if (seconds < 60) return `${Math.round(seconds)} s`;
  if (seconds < 2 * 3600) return `${Math.round(seconds / 60)} min`;
  return seconds < 48 * 3600
    ? `${Math.round(seconds / 3600)} h`
    : `${Math.round(seconds / 86_400)} days`;
}
