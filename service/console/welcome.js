// What an empty service shows: how to give it something to forecast.

import { el, note } from "./dom.js";
import { INTERVAL_MS } from "./format.js";

export function welcome() {
  const url = new URL(".", location).href.replace(/\/$/, "");
  const start = new Date((Math.floor(Date.now() / INTERVAL_MS) - 1) * INTERVAL_MS);
  const count = {
    segment_id: "A12-N",
    timestamp: start.toISOString().replace(".000", ""),
    count: 212,
  };
  const step = (title, ...lines) => [el("h2", {}, title), el("pre", {}, lines.join("\n"))];
  return el(
    "section",
    { class: "card welcome" },
    el("h1", {}, "No counts yet"),
    el(
      "p",
      {},
      "Roadcast forecasts a segment from its first count. This page fills in as they arrive.",
    ),
    step(
      "Send one count",
      `curl ${url}/counts -H 'Content-Type: application/json' \\`,
      `  -d '${JSON.stringify([count])}'`,
    ),
    step("Or a file of them", `roadcast replay counts.csv --url ${url}`),
    step("Or try a simulated town", "roadcast demo --port 8001"),
    note(
      "If the service has a token, add ",
      el("code", {}, "-H 'Authorization: Bearer TOKEN'"),
      ". With ",
      el("code", {}, "ROADCAST_KAFKA_BOOTSTRAP"),
      " set, it reads the same messages from Kafka.",
    ),
  );
}
