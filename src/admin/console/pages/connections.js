// The list of connected clients.

import { remove } from "../core/api.js";
import { h } from "../core/dom.js";
import { plural } from "../core/format.js";
import { button } from "../widgets/controls.js";
import { ask } from "../widgets/dialog.js";
import { from, listing } from "../widgets/listing.js";
import { age, code, empty, facts, heading } from "../widgets/parts.js";
import { numberColumn } from "../widgets/table.js";

export const CLIENT_COLUMNS = [
  { label: "User", cell: (row) => row.user ?? h("span.zero", "anonymous") },
  { label: "Address", kind: "time", cell: (row) => row.address ?? "in process" },
];

const COLUMNS = [
  {
    label: "Client",
    kind: "wide",
    cell: ({ name, client_id }) => [h("span.name", client_id ?? name), client_id != null && h("small", name)],
  },
  ...CLIENT_COLUMNS,
  numberColumn("Consumers", "consumers"),
  { label: "Open for", kind: "number", cell: (row) => age(row.since) },
  { label: "Actions", kind: "tools", cell: (row) => button("Disconnect", () => askToClose(row), { tone: "risky" }) },
];

export function connectionsPage(lifetime, params) {
  const rows = listing(lifetime, params, {
    noun: "connections",
    load: from("connections"),
    columns: COLUMNS,
    key: (row) => row.name,
    nothing: empty("connections", "Nobody is connected", "Clients are listed here while they are."),
  });
  const title = "Connections";
  return { section: "connections", title, view: () => [heading(title, "The clients of every protocol."), rows()] };
}

function askToClose({ name, client_id, address, consumers }) {
  ask({
    title: "Disconnect this client?",
    verb: "Disconnect",
    isDestructive: true,
    body: () => [
      h("p.summary", h("strong", plural(consumers, "consumer")), " will be closed."),
      facts(["Connection", code(name)], ["Client id", code(client_id)], ["Address", code(address)]),
      h("p.about", "Its open transactions roll back, and what it has not acknowledged is delivered again."),
    ],
    act: async () => {
      await remove("connections", name);
      return `Disconnected ${client_id ?? name}.`;
    },
  });
}
