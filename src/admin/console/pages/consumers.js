// The consumers of one queue, topic or subscription.

import { h } from "../core/dom.js";
import { number } from "../core/format.js";
import { age, badge, code, empty } from "../widgets/parts.js";
import { numberColumn, table } from "../widgets/table.js";
import { CLIENT_COLUMNS } from "./connections.js";

const COLUMNS = [
  {
    label: "Client",
    kind: "wide",
    cell: (row) => [
      h("span.name", row.client_id ?? row.connection),
      row.exclusive && badge("exclusive"),
      row.full_since != null && badge(["full for ", age(row.full_since)], "warn"),
      h("small", code(row.selector)),
    ],
  },
  ...CLIENT_COLUMNS,
  numberColumn("In flight", "in_flight"),
  numberColumn("Prefetch", "prefetch"),
];

export function consumerList({ consumer_list: rows, consumers }) {
  if (rows.length === 0) return h("section.card", empty("connections", "No consumers", "Nobody receives from here."));
  return h("section.card",
    table(COLUMNS, rows, { key: () => null }),
    consumers > rows.length && h("div.toolbar.about", `The first ${number(rows.length)} of ${number(consumers)}.`),
  );
}
