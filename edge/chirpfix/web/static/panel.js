// The panel beside the map, and the parts that its pages are built from.

import { byId, h, say, sentence, set } from "./dom.js";
import { explain, post } from "./hub.js";
import { stage } from "./stage.js";

/** A page is {element, refresh, tool, selected}. All but the element are optional. */
export const panel = {
  tab: null,
  page: null,
  homes: {},
  opener: null, // the key of the row that led to this page

  show(page) {
    if (this.page?.home) this.opener = document.activeElement.dataset.key;
    this.page = page;
    stage.selected = page.selected;
    stage.use(page.tool);
    page.refresh?.();
    byId("page").replaceChildren(page.element);
    byId("page").scrollTop = 0;
    if (document.activeElement !== byId("stage")) page.element.querySelector("h2")?.focus();
  },

  home(tab = this.tab) {
    const [opener, inside] = [this.opener, byId("page").contains(document.activeElement)];
    this.tab = tab;
    for (const name of Object.keys(this.homes)) byId(`tab-${name}`).ariaCurrent = String(name === tab);
    this.show({ ...this.homes[tab](), home: true });
    const row = [...byId("page").querySelectorAll("[data-key]")].find((one) => one.dataset.key === opener);
    if (inside) (row ?? byId(`tab-${tab}`)).focus();
  },
};

export const stack = (...children) => h("div", { className: "stack" }, ...children);
export const help = (text) => h("p", { className: "help" }, text);
export const notice = () => h("p", { className: "notice", role: "alert", hidden: true });
export const button = (text, onclick, className = "") => h("button", { type: "button", onclick, className }, text);
export const buttons = (...children) => h("div", { className: "buttons" }, ...children);
export const columns = (...children) => h("div", { className: "columns" }, ...children);
export const section = (name, ...children) => h("section", { ariaLabel: name }, h("h3", {}, name), ...children);
export const field = (name, input) => h("label", { className: "field" }, name, input);
export const check = (name, input) => h("label", { className: "check" }, input, name);
export const checkbox = (checked) => h("input", { type: "checkbox", checked });
export const number = (value, more) =>
  h("input", { type: "number", step: "any", value: value ?? "", required: true, ...more });
export const centimetres = (metres) => +metres.toFixed(2);

export function heading(text) {
  return h(
    "div",
    { className: "title" },
    h("h2", { tabIndex: -1 }, text),
    button("Back", () => panel.home()),
  );
}

/** A list that keeps its elements, and so the keyboard's place. A row is {key, mark, tone, name, note, open}. */
export function rowList(emptyText = "") {
  const [list, empty] = [h("ul", { className: "rows" }), help(emptyText)];
  let items = new Map();
  const make = (row) => {
    const parts = ["mark", "name", "note"].map((className) => h("span", { className }));
    parts[0].ariaHidden = "true";
    const line = row.open ? h("button", { type: "button", onclick: row.open }, ...parts) : h("div", {}, ...parts);
    line.dataset.key = row.key;
    return { element: h("li", {}, line), parts };
  };
  function fill(rows) {
    const earlier = [...items.keys()];
    items = new Map(rows.map((row) => [row.key, items.get(row.key) ?? make(row)]));
    if (rows.length !== earlier.length || rows.some((row, index) => row.key !== earlier[index])) {
      list.replaceChildren(...[...items.values()].map((item) => item.element));
    }
    for (const row of rows) {
      const [mark, name, note] = items.get(row.key).parts;
      set(mark, { textContent: row.mark, className: `mark ${row.tone}` });
      set(name, { textContent: row.name });
      set(note, { textContent: row.note ?? "" });
    }
    set(empty, { hidden: rows.length > 0 });
  }
  return { element: h("div", {}, list, empty), fill };
}

/** Names and values. Those without a value are left out. */
export function factList() {
  const element = h("dl");
  function fill(facts) {
    const words = Object.entries(facts)
      .filter(([, value]) => value)
      .flat();
    if (words.length !== element.children.length)
      element.replaceChildren(...words.map((_, index) => h(index % 2 ? "dd" : "dt")));
    words.forEach((textContent, index) => set(element.children[index], { textContent }));
  }
  return { element, fill };
}

/** Runs `action`, and shows in `problem` why it failed. */
export async function attempt(problem, action) {
  say(problem, "");
  try {
    await action();
  } catch (error) {
    say(problem, sentence(explain(error)));
    problem.scrollIntoView({ block: "nearest" });
  }
}

/** A form for one table of the site file. `existing` is its name, if it has one yet; `values(name)` gives its keys. */
export function editForm(kind, existing, { fields, values, saved = () => panel.home() }) {
  const [problem, save] = [notice(), h("button", { className: "primary" }, "Save")];
  const name = h("input", {
    required: true,
    maxLength: 40,
    autocapitalize: "none",
    spellcheck: false,
    value: existing ?? "",
  });
  const remove = () => {
    if (!confirm(`Remove the ${kind} "${existing}" from the site file?`)) return;
    attempt(problem, async () => {
      await post("/api/edit", { edit: "remove", kind, name: existing });
      panel.home();
    });
  };
  const onsubmit = async (event) => {
    event.preventDefault();
    save.disabled = true;
    await attempt(problem, async () => {
      const chosen = name.value.trim();
      await post("/api/edit", { edit: kind, name: chosen, new: !existing, ...(await values(chosen)) });
      saved(chosen);
    });
    save.disabled = false;
  };
  return h(
    "form",
    { className: "stack", onsubmit },
    heading(existing ? `${sentence(kind)} ${existing}` : `New ${kind}`),
    !existing && field("Name", name),
    ...fields,
    problem,
    buttons(save, existing && button("Remove", remove, "danger")),
  );
}
