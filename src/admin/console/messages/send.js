// The form that sends a message.

import { post } from "../core/api.js";
import { h } from "../core/dom.js";
import { now } from "../core/status.js";
import { bound, button, checkbox, field, iconButton, input, select } from "../widgets/controls.js";
import { ask } from "../widgets/dialog.js";
import { code } from "../widgets/parts.js";
import { fromHex, toBase64 } from "./values.js";

const TYPES = ["string", "boolean", "int", "long", "double", "float", "short", "byte"];
const BODIES = {
  text: ({ text }) => ({ text }),
  bytes: ({ text }) => ({ bytes: toBase64(fromHex(text)) }),
  map: ({ entries }) => ({ map: typedMap(entries) }),
  empty: () => "empty",
};

export function askToSend(destination, done) {
  const draft = { kind: "text", text: "", entries: [], properties: [], persistent: true, priority: "4" };
  const text = (label, name, props) => field(label, input({ ...bound(draft, name), ...props }));
  const seconds = { type: "number", min: 0, step: "any" };
  const body = () => [
    h("p.about", "To ", code(destination)),
    h("div.fields",
      field("Body type", select(Object.keys(BODIES), bound(draft, "kind"))),
      text("Priority", "priority", { type: "number", min: 0, max: 9, required: true }),
      checkbox("Persistent", draft, "persistent"),
    ),
    draft.kind === "map" ? valueRows("Entry", draft.entries) : draft.kind !== "empty" && field(
      draft.kind === "text" ? "Text" : "Bytes, in hexadecimal",
      h("textarea.mono", { rows: 6, autofocus: true, spellcheck: "false", ...bound(draft, "text") }),
    ),
    valueRows("Property", draft.properties),
    h("details",
      h("summary", "More headers"),
      h("div.fields",
        text("Correlation id", "correlation_id"),
        text("Reply to", "reply_to"),
        text("JMS type", "type"),
        text("Group", "group"),
        text("Delay, in seconds", "delay", seconds),
        text("Time to live, in seconds", "life", seconds),
      ),
    ),
  ];
  const act = async () => {
    const [id] = await post("messages", [message(destination, draft)]);
    return `Sent ${id}`;
  };
  ask({ title: "Send a message", verb: "Send", isWide: true, body, act, done });
}

function message(destination, draft) {
  const after = (seconds) => (seconds > 0 ? now() + Math.round(seconds * 1000) : null);
  const headers = ["correlation_id", "reply_to", "type", "group"].map((name) => [name, draft[name] || null]);
  return {
    ...Object.fromEntries(headers),
    destination,
    persistent: draft.persistent,
    priority: Number(draft.priority),
    delivery_time: after(draft.delay),
    expiration: after(draft.life),
    properties: typedMap(draft.properties),
    body: BODIES[draft.kind](draft),
  };
}

function valueRows(noun, rows) {
  const add = () => rows.push({ key: Math.max(0, ...rows.map(({ key }) => key)) + 1, type: "string" });
  const line = (row, index) => {
    const named = (part) => ({ "aria-label": `${noun} ${index + 1} ${part}`, ...bound(row, part) });
    return h("div.value-row", { key: row.key },
      input({ ...named("name"), placeholder: "Name", required: true }),
      select(TYPES, named("type")),
      input({ ...named("value"), placeholder: "Value" }),
      iconButton("close", `Remove ${noun.toLowerCase()} ${index + 1}`, () => rows.splice(index, 1)),
    );
  };
  return h("div.value-rows", rows.map(line), button(`Add ${noun.toLowerCase()}`, add, { icon: "add" }));
}

/** Numbers go as text, which the broker checks against their type and no rounding touches. */
function typedMap(rows) {
  const entry = ({ name, type, value = "" }, index) => {
    if (rows.findIndex((row) => row.name === name) < index) throw new Error(`“${name}” is given twice.`);
    if (type === "string") return [name, value];
    if (type !== "boolean") return [name, { [type]: value.trim() }];
    if (!/^(true|false)$/i.test(value.trim())) throw new Error(`“${name}” is a boolean: write true or false.`);
    return [name, /true/i.test(value)];
  };
  return Object.fromEntries(rows.map(entry));
}
