// Cases: search, sort and filter them, or see them on a map.

import { addressOf, countIn, go, packed, remember, unpacked } from "../address.js";
import { call, download } from "../api.js";
import { debounced, h } from "../dom.js";
import { labelled } from "../parts/fields.js";
import { filters, whereOf } from "../parts/filters.js";
import { menu } from "../parts/inputs.js";
import { caseLink, cell, heading, pager, shape, table, tags } from "../parts/layout.js";
import { map } from "../parts/map.js";
import { outcomeChip } from "../parts/outcomes.js";
import { button, empty, loader } from "../parts/states.js";
import { MARKS, STATUS, count, counted, titled } from "../words.js";

const PAGE = 25;

function list({ model, params, signal }) {
  const view = { search: "", show: "active", sort: "", descending: "", ...params, offset: countIn(params.offset) };
  if (!(view.show in { ...STATUS, ...MARKS })) view.show = "all";
  const where = unpacked(params.where);
  const columns = model.columns.filter((column) => column !== model.outcome);
  const results = h("div");

  function selection() {
    const { search, sort, descending, show } = view;
    const among = show in MARKS ? { status: "all", mark: show } : { status: show };
    return { search, sort, descending: Boolean(descending), where: whereOf(where), ...among };
  }

  function update(changes) {
    Object.assign(view, { offset: 0 }, changes);
    remember("cases", { ...view, where: packed(where) });
    return load();
  }

  function sorter(name, label, kind) {
    const sorted = view.sort === name;
    const sort = () => update({ sort: name, descending: sorted && !view.descending ? "true" : "" });
    return h("th", { scope: "col", class: kind, "aria-sort": sorted ? (view.descending ? "descending" : "ascending") : null },
      button(label, sort, { "data-key": `sort ${name}` }));
  }

  const row = (found) => h("tr",
    h("th", { scope: "row" }, caseLink(found.id, String(found.id)), tags(found)),
    model.outcome && h("td", outcomeChip(model, found.case[model.outcome.name])),
    columns.map((column) => cell(column, found.case[column.name])));

  const load = loader(results, signal, async (signal) => {
    const { total, cases } = await call("POST", "search", { body: selection(), params: { offset: view.offset, limit: PAGE }, signal });
    if (!cases.length) {
      return empty("No cases match", "Try other words, drop a filter, or show other cases.",
        button("Show all cases", () => go("cases", { show: "all" })));
    }
    const headings = [
      sorter("", "Case"),
      model.outcome && sorter(model.outcome.name, titled(model.outcome.name)),
      ...columns.map((column) => sorter(column.name, titled(column.name), column.kind)),
    ];
    return [
      table("Cases", headings.filter(Boolean), cases.map(row), `cases ${shape(model)}`),
      h("div.below", h("p", { role: "status" }, counted(total, "case")),
        pager(total, view.offset, PAGE, (offset) => update({ offset }))),
    ];
  });

  const search = h("input", { type: "search", maxlength: 500, value: view.search, placeholder: "A word, a number or an id",
    oninput: debounced(() => update({ search: search.value })) });
  const statuses = Object.entries(STATUS).map(([status, text]) => [status, `${text} (${count(model.counts[status])})`]);
  const show = menu([...statuses, ["all", "All"], ...Object.entries(MARKS)], view.show, { onchange: () => update({ show: show.value }) });
  load();
  return [
    h("div.row.toolbar", labelled("Search", search), labelled("Show", show),
      button("Download these", () => download("search.csv", `${model.name}-cases.csv`, selection()))),
    filters(model.columns, where, update),
    results,
  ];
}

export function cases(page) {
  const mapped = page.params.view === "map";
  const tab = (label, view, chosen) => h("a", { href: addressOf("cases", { view }), "aria-current": chosen }, label);
  return [
    heading("Cases", "What the model knows. Open a case to edit it.",
      h("div.switch", tab("Table", "", !mapped), tab("Map", "map", mapped))),
    h("div.card", mapped ? map(page.model, page.signal) : list(page)),
  ];
}
