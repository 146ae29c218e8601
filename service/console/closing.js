// The roads that are closed in a what-if, and the controls for choosing them.

import { send } from "./api.js";
import { button, el, note, notice, show } from "./dom.js";
import { capital, plural } from "./format.js";

const SUGGESTIONS = 30;

/** `roads` is the reply of /map/roads, and `onchange` is called when `ids` has changed. */
export function closing(roads, initial, onchange) {
  const index = new Map(roads.segment_id.map((id, road) => [id, road]));
  const ids = new Set(initial.filter((id) => index.has(id)));
  const bothWays = el("input", { type: "checkbox", checked: true });
  const [closedList, remarks] = [
    el("div", { class: "row" }),
    el("div", { class: "stack", role: "status" }),
  ];
  const suggestions = el("datalist", { id: "roads" });
  const typed = el("input", {
    class: "grow",
    list: "roads",
    size: 10,
    placeholder: "Road id",
    "aria-label": "Road to close",
    required: true,
    oninput,
  });

  function oninput() {
    typed.setCustomValidity(index.has(typed.value) ? "" : "No road has this id.");
    const needle = typed.value.toLowerCase();
    const matches = roads.segment_id.filter((id) => id.toLowerCase().includes(needle));
    show(
      suggestions,
      matches.slice(0, SUGGESTIONS).map((value) => el("option", { value })),
    );
  }

  function onsubmit(event) {
    event.preventDefault();
    set(index.get(typed.value), true);
    typed.value = "";
  }

  function set(road, closed, alone = !bothWays.checked) {
    const [x0, y0, x1, y1] = roads.ends[road];
    const isReverse = ([a, b, c, d]) => x0 != null && a === x1 && b === y1 && c === x0 && d === y0;
    const affected = roads.segment_id.filter(
      (_, other) => other === road || (!alone && isReverse(roads.ends[other])),
    );
    for (const id of affected) ids[closed ? "add" : "delete"](id);
    onchange();
  }

  async function ask() {
    const close = [...ids];
    const reopen = (id) =>
      button(`${id} ×`, () => set(index.get(id), false, true), {
        class: "chip",
        "aria-label": `Open ${id}`,
      });
    show(closedList, close.map(reopen));
    closedList.hidden = !close.length;
    const answer = close.length ? await send("POST", "predict/network", { close }) : null;
    show(
      remarks,
      answer && [
        answer.warnings.map((warning) => notice("warn", capital(warning))),
        note(method(answer)),
      ],
    );
    return { flows: answer?.flows ?? [], closed: new Set(close.map((id) => index.get(id))) };
  }

  const content = [
    el("form", { class: "row", onsubmit }, typed, el("button", {}, "Close"), suggestions),
    el("label", { class: "note" }, bothWays, " Both directions"),
    closedList,
    remarks,
  ];
  return { ids, content, ask, toggle: (road) => set(road, !ids.has(roads.segment_id[road])) };
}

function method({ model, calibrated_on }) {
  const source =
    model === "trained" ? "From the trained network model" : "By shortest routes, ignoring queues";
  const scale = calibrated_on
    ? `scaled to ${plural(calibrated_on, "detector")}`
    : "in simulated vehicles";
  return `${source}, for this time of day, ${scale}.`;
}
