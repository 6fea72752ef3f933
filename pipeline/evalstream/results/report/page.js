// Sorting, filtering and paging. Without this script the page shows every row. It writes only text, never markup.
"use strict";

const PAGE = 12;
const byName = new Intl.Collator(undefined, { numeric: true }).compare;

function make(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

function itemsOf(pane) {
  return [...pane.querySelectorAll("tbody > tr, .examples > li")];
}

// A column with any number sorts by number, and its undefined values come last in both directions.
function sort(table, heading) {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const keyed = [...table.tBodies[0].rows].map((row) => {
    const cell = row.cells[heading.cellIndex];
    return { row, value: Number(cell.dataset.value), text: cell.textContent };
  });
  const numeric = keyed.some(({ value }) => !isNaN(value));
  keyed.sort((a, b) => (numeric ? isNaN(a.value) - isNaN(b.value) || sign * (a.value - b.value) : sign * byName(a.text, b.text)));
  table.tBodies[0].replaceChildren(...keyed.map(({ row }) => row));
}

// A filter's words are looked for in a row's names, not in its numbers.
function namesOf(item) {
  const parts = item.cells ? [...item.querySelectorAll(".name")] : [item];
  return parts.map((part) => part.textContent).join(" ").toLowerCase();
}

function browse(box) {
  const panes = [...box.querySelectorAll(".pane")];
  const choice = make("select", { ariaLabel: "Metric" });
  const filter = make("input", { type: "search", placeholder: "Filter", ariaLabel: "Filter" });
  const more = make("button", { type: "button", textContent: "Show more" });
  const status = make("span", { role: "status" });
  const above = make("div", { className: "controls" });
  const below = make("div", { className: "controls" });
  let limit = PAGE;

  function show() {
    const current = panes[Math.max(choice.selectedIndex, 0)];
    const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
    let matches = 0;
    for (const item of itemsOf(current)) {
      item.hidden = !words.every((word) => namesOf(item).includes(word)) || ++matches > limit;
    }
    for (const pane of panes) pane.hidden = pane !== current;
    status.textContent = `${Math.min(limit, matches).toLocaleString()} of ${matches.toLocaleString()} shown`;
    more.hidden = matches <= limit;
  }

  if (panes.length > 1) {
    choice.append(...panes.map((pane) => make("option", { textContent: pane.dataset.name })));
    above.append(choice);
  }
  if (panes.some((pane) => itemsOf(pane).length > PAGE)) {
    above.append(filter);
    below.append(status, more);
  }
  choice.onchange = filter.oninput = show;
  more.onclick = () => {
    limit *= 5;
    show();
  };
  for (const heading of box.querySelectorAll(".sortable th")) {
    heading.replaceChildren(make("button", { type: "button", textContent: heading.textContent }));
    heading.onclick = () => {
      sort(heading.closest("table"), heading);
      show();
    };
  }
  box.prepend(above);
  box.append(below);
  show();
}

document.querySelectorAll(".browse").forEach(browse);
