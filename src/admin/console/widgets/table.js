// Tables. On a phone each row is drawn as a card, with its cells labelled.

import { h } from "../core/dom.js";
import { number } from "../core/format.js";

/**
 * A column is `{ label, cell(row), kind, sort }`; the kinds are `number`, `wide` and `tools`.
 * With `onsort`, those that have a `sort` can be chosen, and `sort` is the chosen one.
 */
export function table(columns, rows, { key, sort, onsort }) {
  const header = (column) => {
    const sorts = onsort && column.sort != null;
    const order = sorts && column.sort === sort && (sort ? "descending" : "ascending");
    return h("th", { scope: "col", class: column.kind, "aria-sort": order },
      sorts ? h("button", { onclick: () => onsort(column.sort) }, column.label) : h("span", column.label),
    );
  };
  const line = (row) =>
    h("tr", { key: key(row) },
      columns.map(({ label, kind, cell }) => h("td", { class: kind, "data-label": label }, cell(row))),
    );
  return h("div.scroller", h("table.rows", h("thead", h("tr", columns.map(header))), h("tbody", rows.map(line))));
}

export function numberColumn(label, name) {
  const cell = (row) => h("span", { class: row[name] === 0 && "zero" }, number(row[name]));
  return { label, kind: "number", cell };
}

export const COUNTER_COLUMNS = Object.entries({
  waiting: "Waiting",
  in_flight: "In flight",
  consumers: "Consumers",
  enqueued: "Enqueued",
  dequeued: "Dequeued",
}).map(([name, label]) => ({ ...numberColumn(label, name), sort: name }));
