// Model: how good it is, what it has learned, and its settings.

import { get } from "../api.js";
import { h } from "../dom.js";
import { bars } from "../parts/charts.js";
import { curves } from "../parts/curves.js";
import { history } from "../parts/history.js";
import { latest } from "../parts/job.js";
import { card, heading } from "../parts/layout.js";
import { metrics } from "../parts/metrics.js";
import { scoresByColumn, trackRecord } from "../parts/performance.js";
import { settings } from "../parts/settings.js";
import { empty } from "../parts/states.js";
import { counted, percent, spoken, titled } from "../words.js";

const FIRST = 14;

function importances({ attributes }) {
  const ranked = attributes.filter((column) => "importance" in column).map(({ name, importance }) => [name, importance]).sort((a, b) => b[1] - a[1]);
  if (!ranked.length) return empty("Nothing to rank", "This way of comparing cases learns no weights. You can choose one that does, under Settings.");
  const rows = ranked.map(([name, share]) => ({ label: titled(name), share: share / ranked[0][1], text: percent(share) }));
  const rest = rows.length > FIRST + 3 ? rows.splice(FIRST) : [];
  return h("div.stack", bars(rows), rest.length > 0 && h("details", h("summary", `The other ${rest.length}`), bars(rest)));
}

export async function modelPage(page) {
  const { model, signal } = page;
  const learned = await get("model/curves", {}, signal);
  const source = `${counted(model.counts.active, "case")} and ${counted(model.attributes.length, "attribute")}`;
  return [
    heading("Model", model.outcome ? `It predicts ${spoken(model.outcome.name)} from ${source}.` : `It searches ${source}.`),
    h("div.stack",
      model.outcome && h("div.pair",
        card("How good it is", "Tested on cases that it had not seen, beside always giving the usual answer.",
          latest(model, "evaluation", "Testing the model", signal, (job) => metrics(model, job.result))),
        model.attributes.length > 1 && card("What matters", "Each attribute's share in how alike two cases are.", importances(model))),
      model.outcome && h("div.pair",
        card("Track record", "How it answered each new case, before it was told the outcome.", trackRecord(model, signal)),
        card("Where it does well", "The score on cases that it had not seen, for each value of a column.", scoresByColumn(model, signal))),
      learned.curves.length > 0 && card("What it has learned", null, curves(model, learned)),
      h("div.pair", card("Settings", model.choice, settings(page)), card("History", null, history(signal)))),
  ];
}
