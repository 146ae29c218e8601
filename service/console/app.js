// Chooses the view from the address, and keeps it up to date.
//
// A view is a function of (settings, refresh) that returns {title, content, update(status)}.
// Its `update` fetches and draws. No two updates of one view ever overlap.

import { askForToken, get } from "./api.js";
import { releaseCharts } from "./charts.js";
import { button, el, empty, notice, show, state } from "./dom.js";
import { fleetView } from "./fleet.js";
import { capital, duration, endOf, local, number, useZone } from "./format.js";
import { mapView } from "./map.js";
import { segmentView } from "./segment.js";

const POLL_MS = 4000;
const LONGEST_REST_MS = 30_000;
const SILENT_SECONDS = 30 * 60;

const [main, notices, pulse, themeButton, tokenButton] = [
  "main",
  "#notices",
  "#pulse",
  "#theme",
  "#token",
].map((selector) => document.querySelector(selector));
let current;

function viewAt(address, refresh) {
  const [path, ...query] = address.replace(/^#\/?/, "").split("?");
  const settings = new URLSearchParams(query.join("?"));
  if (path === "") return fleetView(settings, refresh);
  if (path === "map") return mapView(settings, refresh);
  if (path.startsWith("segment/")) {
    // URLSearchParams decodes without throwing on a stray percent sign, but reads + and & its own way.
    const encoded = path.slice("segment/".length).replace(/[+&]/g, encodeURIComponent);
    return segmentView(new URLSearchParams(`id=${encoded}`).get("id"), refresh);
  }
  const content = empty("There is no such page. ", el("a", { href: "#/" }, "See the fleet."));
  return { title: "Not found", content, update() {} };
}

function open() {
  const page = { news: null, updatedAt: 0, running: false, again: false };
  current = Object.assign(
    page,
    viewAt(location.hash, () => refresh(page)),
  );
  document.title = `${page.title} · Roadcast`;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.textContent === page.title ? "page" : null;
  }
  releaseCharts(main);
  show(main, empty("Loading…"));
  refresh(page);
}

function refresh(page = current) {
  page.news = null;
  page.again = true;
  return poll(page);
}

async function poll(page) {
  if (page.running) return;
  page.running = true;
  do {
    page.again = false;
    await update(page).catch((error) => page === current && fail(page, error));
  } while (page.again && page === current);
  page.running = false;
}

async function update(page) {
  const status = await get("status");
  if (page !== current) return;
  useZone(status.timezone ?? "UTC");
  // A view's own requests are the costly ones, so they wait until there is something new to see.
  const news = JSON.stringify({ ...status, feed_silence_seconds: 0 });
  if (news !== page.news || Date.now() - page.updatedAt > LONGEST_REST_MS) {
    if (!page.updatedAt) main.replaceChildren(...[page.content].flat());
    Object.assign(page, { news, updatedAt: Date.now() });
    await page.update(status);
  }
  if (page !== current) return;
  page.tick?.(status);
  showPulse(status);
  show(notices, troubles(status));
  document.body.classList.remove("outdated");
}

function showPulse({ stream_time, feed_silence_seconds }) {
  if (!stream_time) return show(pulse, state("note", "Waiting for counts"));
  const end = endOf(stream_time);
  const tone = feed_silence_seconds > SILENT_SECONDS ? "warn" : "good";
  const { date, year, time, timeZoneName } = local(end);
  const day = year === local(Date.now()).year ? date : `${date} ${year},`;
  show(pulse, state(tone, `Counts up to ${day} ${time} ${timeZoneName}`));
}

const troubles = (status) => [
  !status.store_up &&
    notice("bad", "The store is down. Forecasts go on, but new counts are refused."),
  status.broker_up === false &&
    notice("bad", "Kafka is not answering, so no counts arrive from it."),
  status.stream_time != null &&
    status.feed_silence_seconds > SILENT_SECONDS &&
    notice(
      "warn",
      `No new counts for ${duration(status.feed_silence_seconds)}. Forecasts now follow each road's usual day.`,
    ),
  status.consumer_lag > Math.max(1000, 2 * status.segments) &&
    notice("warn", `Catching up: ${number(status.consumer_lag)} messages are waiting in Kafka.`),
];

function fail(page, error) {
  page.news = null;
  show(pulse, state("bad", "Not updating"));
  document.body.classList.add("outdated");
  if (!page.updatedAt) show(main);
  const advice =
    error.status === 401
      ? ["This service needs a token. ", button("Enter a token", enterToken)]
      : `${capital(error.message)}. What you see may be out of date. Trying again.`;
  show(notices, notice("bad", advice));
}

async function enterToken() {
  if (await askForToken(() => get("status"))) refresh();
}

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

function applyTheme() {
  const theme = localStorage.getItem("roadcast-theme") ?? (systemIsDark.matches ? "dark" : "light");
  document.documentElement.style.colorScheme = theme;
  themeButton.textContent = theme === "dark" ? "Light" : "Dark";
  if (current) refresh();
}

themeButton.addEventListener("click", () => {
  localStorage.setItem("roadcast-theme", themeButton.textContent.toLowerCase());
  applyTheme();
});
systemIsDark.addEventListener("change", applyTheme);
tokenButton.addEventListener("click", enterToken);
addEventListener("hashchange", () => {
  open();
  scrollTo(0, 0);
  main.focus({ preventScroll: true });
});
const pollIfSeen = () => document.hidden || poll(current);
document.addEventListener("visibilitychange", pollIfSeen);
setInterval(pollIfSeen, POLL_MS);
applyTheme();
open();
