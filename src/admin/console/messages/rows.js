// Messages as the rows of a table.

import { h } from "../core/dom.js";
import { dateTime, size } from "../core/format.js";
import { badge, destinationLink } from "../widgets/parts.js";
import { table } from "../widgets/table.js";
import { stateBadge } from "./content.js";
import { openMessage } from "./drawer.js";
import { openBody, preview } from "./values.js";

const PREVIEW_CHARACTERS = 200;

export const COLUMNS = {
  origin: { label: "Came from", cell: ({ original_destination: origin }) => origin && destinationLink(origin) },
  destination: { label: "Destination", cell: (message) => destinationLink(message.destination) },
  state: { label: "State", kind: "short", cell: (message) => stateBadge(message.stored) },
  priority: { label: "Priority", kind: "number", cell: (message) => message.priority },
  redeliveries: { label: "Redeliveries", kind: "number", cell: (message) => message.stored.redeliveries },
  size: { label: "Size", kind: "number", cell: (message) => size(message.stored.body_bytes) },
  arrival: { label: "Arrived", kind: "time", cell: (message) => dateTime(message.stored.arrival) },
  due: { label: "Due", kind: "time", cell: (message) => dateTime(message.stored.due) },
  sent: { label: "Sent", kind: "time", cell: (message) => message.timestamp > 0 && dateTime(message.timestamp) },
};

export function messageTable(messages, columns, source) {
  const cell = (message) => {
    const { type } = openBody(message.body);
    return h("button.message", { onclick: () => openMessage(message, source) },
      h("span.preview", type !== "text" && badge(type), preview(message.body).slice(0, PREVIEW_CHARACTERS)),
      h("small", message.id),
    );
  };
  const key = (message) => message.stored?.place ?? message.id;
  return table([{ label: "Message", kind: "wide", cell }, ...columns], messages, { key });
}
