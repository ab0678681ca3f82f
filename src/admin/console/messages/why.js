// The broker's answer to why messages are not moving.

import { h } from "../core/dom.js";
import { notice } from "../widgets/parts.js";

const TONES = { moving: "good", empty: "good", scheduled: "info", "not-found": "info", limit: "bad" };

export function findings(answer) {
  // A node for each word, so that an age that ticks does not undo the selection of an id beside it.
  const lines = answer.map(({ cause, text }) => notice(TONES[cause] ?? "warn", text.split(/( )/)));
  return h("section.findings", { "aria-label": "Why" }, lines);
}
