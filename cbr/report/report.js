"use strict";
// Only one page of rows is in the document, so a large base sorts as quickly as a small one.
const PAGE = 50, PLAN = 1, ROLE = 3;
const byId = (id) => document.getElementById(id);
const columns = JSON.parse(byId("columns").textContent);
const headings = [...document.querySelectorAll("#cases th")];
const body = document.querySelector("#cases tbody");
const numeric = columns.map((column) => column.every((value) => typeof value !== "string"));
const collator = new Intl.Collator(undefined, { numeric: true });
const order = columns[0].map((_, row) => row);
let passing = order, start = 0, picked = -1, texts = null;

function draw() {
  body.replaceChildren();
  for (const row of passing.slice(start, start + PAGE)) {
    const line = body.insertRow();
    line.className = row === picked ? "itself" : "";
    columns.forEach((column, place) => {
      const cell = line.insertCell();
      cell.textContent = column[row] ?? "";
      cell.className = place === PLAN ? column[row] : numeric[place] ? "number" : "";
    });
  }
  const end = Math.min(start + PAGE, passing.length);
  const [first, last, all] = [start + 1, end, passing.length].map((n) => n.toLocaleString("en"));
  byId("range").textContent = end ? `${first} to ${last} of ${all}` : "No case matches";
  byId("previous").disabled = start === 0;
  byId("next").disabled = end === passing.length;
}

function filter() {
  const words = byId("search").value.toLowerCase(), plan = byId("plan").value, role = byId("role").value;
  if (words && !texts) {
    texts = columns[0].map((_, row) => columns.map((column) => column[row]).join("\n").toLowerCase());
  }
  passing = order.filter((row) =>
    (!plan || columns[PLAN][row] === plan) &&
    (!role || columns[ROLE][row] === role) &&
    (!words || texts[row].includes(words)));
  start = 0;
  draw();
}

function sort(place) {
  const column = columns[place];
  const sign = headings[place].getAttribute("aria-sort") === "ascending" ? -1 : 1;
  headings.forEach((heading) => heading.removeAttribute("aria-sort"));
  headings[place].setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  order.sort((a, b) => {
    const x = column[a], y = column[b];
    if (x === null || y === null) return (x === null) - (y === null);  // gaps go last either way
    return sign * (typeof x === "number" && typeof y === "number" ? x - y : collator.compare(x, y));
  });
  filter();
}

headings.forEach((heading, place) => {
  heading.classList.toggle("number", numeric[place]);
  heading.addEventListener("click", () => sort(place));
});
const filters = ["search", "plan", "role"].map(byId);
filters.forEach((control) => control.addEventListener("input", filter));
byId("previous").addEventListener("click", () => { start -= PAGE; draw(); });
byId("next").addEventListener("click", () => { start += PAGE; draw(); });
byId("map").addEventListener("click", (event) => {
  if (!event.target.dataset.row) return;
  picked = Number(event.target.dataset.row);
  filters.forEach((control) => { control.value = ""; });
  passing = order;
  start = Math.floor(order.indexOf(picked) / PAGE) * PAGE;
  draw();
  body.querySelector(".itself").scrollIntoView({ block: "center" });
});
filter();
