// Building the page. Strings only ever become text nodes and attribute values, never markup.

export function el(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null)
      element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...nodes(children));
  return element;
}

/** Replace an element's children if they differ, leaving the keyboard's focus where it was. */
export function show(parent, ...children) {
  const fresh = el("div", {}, ...children);
  const [next, old] = [[...fresh.childNodes], parent.childNodes];
  if (next.length === old.length && next.every((node, at) => node.isEqualNode(old[at]))) return;
  const focused = parent.contains(document.activeElement) && document.activeElement;
  parent.replaceChildren(...next);
  if (focused) {
    const controls = [...parent.querySelectorAll("a, button")];
    controls.find((control) => control.isEqualNode(focused))?.focus({ preventScroll: true });
  }
}

const nodes = (children) =>
  children.flat(Infinity).filter((child) => child !== false && child != null);

export const note = (...text) => el("p", { class: "note" }, ...text);
export const empty = (...text) => el("p", { class: "empty" }, ...text);
export const notice = (tone, ...text) => el("p", { class: `notice ${tone}` }, ...text);
export const state = (tone, text) => el("span", { class: `state ${tone}` }, text);

export const button = (label, onclick, attributes = {}) =>
  el("button", { type: "button", onclick, ...attributes }, label);

export const card = (title, controls, ...content) =>
  el(
    "section",
    { class: "card", "aria-label": title },
    el("header", {}, el("h2", {}, title), controls),
    ...content,
  );

export const tile = (label, value, detail, { tone, href } = {}) =>
  el(
    href ? "a" : "div",
    { class: "tile", href },
    el("span", { class: "note" }, label),
    el("strong", { class: tone }, value),
    el("span", { class: "note" }, detail),
  );

/** `entries` are [label, colour, kind], where the colour names a variable of the style sheet. */
export const legend = (entries) =>
  el(
    "ul",
    { class: "legend" },
    entries.map(([label, colour, kind]) =>
      el("li", { class: kind, style: `--swatch: var(--${colour})` }, label),
    ),
  );

/** Radio buttons that look like tabs. `options` maps each value to its label. */
export function choice(name, options, chosen, onchange) {
  const radio = (value) => el("input", { type: "radio", name, value, checked: value === chosen });
  return el(
    "div",
    {
      class: "choice",
      role: "radiogroup",
      "aria-label": name,
      onchange: (event) => onchange(event.target.value),
    },
    Object.entries(options).map(([value, label]) => el("label", {}, radio(value), label)),
  );
}

export const field = (label, attributes) => el("label", {}, label, el("input", attributes));

/**
 * A form in a dialog. It stays open, showing the error, for as long as `submit` fails.
 * Resolves to whether it was submitted.
 */
export function ask(title, content, action, submit) {
  const failure = el("div", { role: "alert" });
  const confirm = el("button", { class: "primary" }, action);
  async function onsubmit(event) {
    event.preventDefault();
    confirm.disabled = true;
    try {
      await submit(Object.fromEntries(new FormData(event.target)));
      dialog.close("submitted");
    } catch (error) {
      show(failure, notice("bad", error.message));
      confirm.disabled = false;
    }
  }
  const buttons = el(
    "div",
    { class: "row" },
    button("Cancel", () => dialog.close()),
    confirm,
  );
  const form = el(
    "form",
    { class: "stack", onsubmit },
    el("h2", {}, title),
    content,
    failure,
    buttons,
  );
  const dialog = el("dialog", { "aria-label": title }, form);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "submitted");
    }),
  );
}

/** A colour of the present theme, for a canvas or a chart, which cannot read CSS variables. */
export function colour(name, opacity = 1) {
  const probe = document.body.appendChild(el("span", { style: `color: var(--${name})` }));
  const channels = getComputedStyle(probe)
    .color.match(/[\d.]+/g)
    .slice(0, 3);
  probe.remove();
  return `rgba(${channels}, ${opacity})`;
}
