// Shows a message's headers, properties and body.

import { h } from "../core/dom.js";
import { dateTime, number, size } from "../core/format.js";
import { targetLink } from "../core/route.js";
import { badge, code, facts, notice } from "../widgets/parts.js";
import { asText, describe, fromBase64, hexDump, openBody } from "./values.js";

const SHOWN_VALUES = 1000;
const SHOWN_CHARACTERS = 10_000;

export function stateBadge({ state }) {
  return badge(state.replace("-", " "), state === "in-flight" && "info");
}

export function messageContent(message) {
  const properties = Object.entries(message.properties);
  const part = (title, ...content) => h("section", { "aria-label": title }, h("h3", title), content);
  return [
    part("Body", body(message)),
    properties.length > 0 && part("Properties", valueTable(properties)),
    part("Headers", headers(message)),
  ];
}

function headers({ stored, ...message }) {
  const time = (millis) => (millis ? dateTime(millis) : null);
  const link = (target) => target && h("a", { href: targetLink(target) }, target);
  return facts(
    ["Message id", code(message.id)],
    ["Destination", link(message.destination)],
    ["Came from", link(message.original_destination)],
    ["Reply to", link(message.reply_to)],
    ["Correlation id", code(message.correlation_id)],
    ["Type", message.type],
    ["Group", message.group],
    ["Group sequence", message.group_sequence],
    ["User", message.user],
    ["Delivery", message.persistent ? "persistent" : "not persistent"],
    ["Priority", message.priority],
    ["Redeliveries", stored?.redeliveries],
    ["Sent", time(message.timestamp)],
    ["Arrived", time(stored?.arrival)],
    ["Not before", time(message.delivery_time)],
    ["Due", time(stored?.due)],
    ["Expires", time(message.expiration)],
  );
}

function body({ body, stored }) {
  const { type, content, isCut } = openBody(body);
  const block = (style, text) => text != null && h("pre", { class: style, tabindex: 0 }, text);
  const binary = (bytes) => [block("text", asText(bytes)), block("hex", hexDump(bytes))];
  const views = {
    empty: () => null,
    text: () => block("text", content),
    bytes: () => binary(fromBase64(content)),
    object: () => binary(fromBase64(content)),
    map: () => valueTable(Object.entries(content)),
    stream: () => valueTable([...content.entries()]),
    unreadable: () => notice("warn", content),
  };
  return [
    h("p.about", badge(type), stored && size(stored.body_bytes), isCut && " · only its start is shown"),
    views[type](),
  ];
}

function valueTable(entries) {
  const row = ([name, value]) => {
    const { type, text } = describe(value);
    const shown = text.length > SHOWN_CHARACTERS ? `${text.slice(0, SHOWN_CHARACTERS)}…` : text;
    return h("tr", h("th", { scope: "row" }, name), h("td", code(shown)), h("td.type", type));
  };
  return [
    h("table.values", h("tbody", entries.slice(0, SHOWN_VALUES).map(row))),
    entries.length > SHOWN_VALUES && h("p.about", `And ${number(entries.length - SHOWN_VALUES)} more.`),
  ];
}
