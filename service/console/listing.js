// The table of segments. The service searches, sorts and pages it, so its size does not matter.

import { download, get } from "./api.js";
import { button, card, choice, el, empty, notice, show } from "./dom.js";
import { endOf, number, when } from "./format.js";
import { MODELS, remember, segmentLink, states } from "./parts.js";

const PAGE = 25;
const TYPING_MS = 200;
const DEFAULTS = { search: "", state: "active", sort: "worst", reverse: "false", offset: "0" };
const STATES = { active: "All", faulty: "Faulty", repairing: "Under repair", retired: "Retired" };
const NOTHING = {
  active: "There are no active segments.",
  faulty: "No sensor is faulty.",
  repairing: "No model is under repair.",
  retired: "No segment is retired.",
};

const COLUMNS = [
  {
    title: "Segment",
    sort: "segment_id",
    rises: true,
    kind: "name",
    cell: (s) => segmentLink(s.segment_id),
  },
  {
    title: "State",
    sort: "worst",
    hint: "Repairs and faults first, then the highest GEH",
    cell: states,
  },
  {
    title: "Counts up to",
    sort: "last_count_at",
    rises: true,
    cell: (s) => when(endOf(s.last_count_at)),
  },
  { title: "Model", cell: (s) => MODELS[s.model.source] },
  {
    title: "Mean error",
    sort: "mae",
    kind: "number",
    hint: "Vehicles per 15 minutes",
    cell: (s) => number(s.errors.mae, 1),
  },
  {
    title: "Baseline's",
    kind: "number",
    hint: "The lesser error of last value and last week",
    cell: (s) => number(s.baseline_mae, 1),
  },
  {
    title: "GEH",
    sort: "geh",
    kind: "number",
    hint: "The mean. Under 5 is good",
    cell: (s) => number(s.errors.geh, 1),
  },
];

export function listing(settings, refresh) {
  const query = Object.fromEntries(
    Object.entries(DEFAULTS).map(([name, usual]) => [name, settings.get(name) ?? usual]),
  );
  let scrollHere = settings.has("state");
  let typing;

  function change(changes) {
    Object.assign(query, { offset: "0" }, changes);
    remember(
      "#/",
      Object.entries(query).filter(([name, value]) => value !== DEFAULTS[name]),
    );
    refresh();
  }

  function sortBy(sort) {
    change({ sort, reverse: String(query.sort === sort && query.reverse === "false") });
  }

  function oninput({ target }) {
    clearTimeout(typing);
    typing = setTimeout(() => target.isConnected && change({ search: target.value }), TYPING_MS);
  }

  const turn = (pages) =>
    change({ offset: String(Math.max(0, Number(query.offset) + pages * PAGE)) });
  const headings = COLUMNS.map(({ title, sort, kind, hint }) =>
    el(
      "th",
      { scope: "col", class: kind, title: hint },
      sort ? button(title, () => sortBy(sort), { class: "quiet" }) : title,
    ),
  );
  const [rows, nothing, failure] = [el("tbody"), el("div"), el("div", { role: "alert" })];
  const position = el("span", { class: "note grow", role: "status" });
  const [previous, next] = [button("Previous", () => turn(-1)), button("Next", () => turn(1))];
  const table = el(
    "div",
    { class: "scroll" },
    el("table", {}, el("thead", {}, el("tr", {}, headings)), rows),
  );
  const pager = el("div", { class: "row" }, position, previous, next);
  const save = () =>
    download("faults.csv").then(
      () => show(failure),
      (error) => show(failure, notice("bad", error.message)),
    );
  const controls = [
    el("input", {
      type: "search",
      placeholder: "Search by id",
      "aria-label": "Search by id",
      maxlength: 200,
      value: query.search,
      oninput,
    }),
    choice("Which segments", STATES, query.state, (state) => change({ state })),
    button("Download faults (CSV)", save),
  ];
  const content = card("Segments", controls, failure, table, nothing, pager);

  async function update() {
    const asked = { ...query };
    const { total, segments } = await get("segments", { ...asked, limit: PAGE });
    const first = Number(asked.offset);
    if (total && !segments.length) return change({});
    COLUMNS.forEach(({ sort, rises = false }, at) => {
      const direction = rises === (asked.reverse === "true") ? "descending" : "ascending";
      headings[at].ariaSort = sort === asked.sort ? direction : null;
    });
    show(
      rows,
      segments.map((segment) =>
        el(
          "tr",
          {},
          COLUMNS.map(({ kind, cell }) => el("td", { class: kind }, cell(segment))),
        ),
      ),
    );
    show(
      nothing,
      !total &&
        empty(asked.search ? `No id here contains “${asked.search}”.` : NOTHING[asked.state]),
    );
    show(position, `${number(first + 1)}–${number(first + segments.length)} of ${number(total)}`);
    table.hidden = pager.hidden = !total;
    previous.disabled = !first;
    next.disabled = first + PAGE >= total;
    if (scrollHere) content.scrollIntoView();
    scrollHere = false;
  }

  return { content, update };
}
