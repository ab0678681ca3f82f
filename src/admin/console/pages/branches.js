// The prepared XA branches, which an operator can finish when their coordinator will not.

import { get, post } from "../core/api.js";
import { h } from "../core/dom.js";
import { plural } from "../core/format.js";
import { button } from "../widgets/controls.js";
import { ask } from "../widgets/dialog.js";
import { listing } from "../widgets/listing.js";
import { code, destinationLink, empty, facts, heading, notice } from "../widgets/parts.js";
import { numberColumn } from "../widgets/table.js";

const COLUMNS = [
  { label: "Xid", kind: "wide", cell: (row) => code(row.xid) },
  { label: "Destinations", cell: (row) => row.destinations.map((target) => h("div", destinationLink(target))) },
  numberColumn("Sends", "sends"),
  numberColumn("Acks", "acks"),
  {
    label: "Actions",
    kind: "tools",
    cell: (row) => [
      button("Commit", () => askToResolve(row, true)),
      button("Roll back", () => askToResolve(row, false), { tone: "risky" }),
    ],
  },
];

/** The API gives the branches all at once. */
async function load({ search, offset, limit }, signal) {
  const fits = (row) => [row.xid, ...row.destinations].join(" ").toLowerCase().includes(search.toLowerCase());
  const rows = (await get("branches", {}, signal)).filter(fits);
  return { rows: rows.slice(offset, offset + limit), total: rows.length };
}

export function branchesPage(lifetime, params) {
  const nothing = empty("good", "Nothing is in doubt", "No XA branch is prepared and unfinished.");
  const rows = listing(lifetime, params, { noun: "branches", load, columns: COLUMNS, key: (row) => row.xid, nothing });
  const about = "Prepared XA branches, which hold their messages until they are committed or rolled back.";
  return { section: "branches", title: "In doubt", view: () => [heading("In doubt", about), rows()] };
}

function askToResolve({ xid, sends, acks }, commit) {
  const verb = commit ? "Commit" : "Roll back";
  ask({
    title: `${verb} this branch?`,
    verb,
    isDestructive: true,
    body: () => [
      h("p.summary",
        h("strong", plural(sends, "sent message")), commit ? " will be delivered, and " : " will be discarded, and ",
        h("strong", plural(acks, "received message")), commit ? " removed." : " delivered again.",
      ),
      facts(["Xid", code(xid)]),
      notice("warn", "Choose what the transaction manager decided, or its other resources will disagree."),
    ],
    act: async () => {
      await post("branches/resolve", { xid, commit });
      return commit ? "Committed the branch." : "Rolled the branch back.";
    },
  });
}
