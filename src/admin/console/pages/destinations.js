// The list of queues, or of topics.

import { post } from "../core/api.js";
import { h } from "../core/dom.js";
import { capitalized } from "../core/format.js";
import { targetLink } from "../core/route.js";
import { bound, button, field, input } from "../widgets/controls.js";
import { ask } from "../widgets/dialog.js";
import { from, listing } from "../widgets/listing.js";
import { badge, empty, heading } from "../widgets/parts.js";
import { COUNTER_COLUMNS } from "../widgets/table.js";

const ABOUT = {
  queue: "Each message goes to one consumer.",
  topic: "Each message goes to every subscription.",
};

export const targetOf = ({ kind, name }) => `${kind}://${name}`;

export const NAME_COLUMN = {
  label: "Name",
  kind: "wide",
  sort: "",
  cell: (row) => [
    h("a.name", { href: targetLink(targetOf(row)) }, row.name),
    row.kind.startsWith("temp") && badge("temporary"),
    row.paused > 0 && badge("paused", "warn"),
  ],
};

export function destinationsPage(kind) {
  const section = `${kind}s`;
  const title = capitalized(section);
  return (lifetime, params) => {
    const rows = listing(lifetime, params, {
      noun: section,
      load: from("destinations", { kind }),
      columns: [NAME_COLUMN, ...COUNTER_COLUMNS],
      key: targetOf,
      nothing: empty(section, `No ${section} yet`, "Create one here, or let a client do so by using its name."),
    });
    const create = button(`New ${kind}`, () => askToCreate(kind), { icon: "add", tone: "primary" });
    return { section, title, view: () => [heading(title, ABOUT[kind], create), rows()] };
  };
}

function askToCreate(kind) {
  const typed = { kind, name: "" };
  ask({
    title: `New ${kind}`,
    verb: "Create",
    body: () => field("Name", input({ required: true, ...bound(typed, "name") })),
    act: async () => {
      await post("destinations", { target: targetOf(typed) });
      return `Created ${typed.name}.`;
    },
    done: () => location.assign(targetLink(targetOf(typed))),
  });
}
