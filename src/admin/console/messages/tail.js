// Copies of the messages that arrive from now on. It consumes nothing.

import { lines, parse, request } from "../core/api.js";
import { h, redraw } from "../core/dom.js";
import { plural } from "../core/format.js";
import { button, form } from "../widgets/controls.js";
import { empty, problemNotice } from "../widgets/parts.js";
import { selectorBox } from "./browser.js";
import { COLUMNS, messageTable } from "./rows.js";

const KEPT_ROWS = 50;
const BODY_BYTES = 4096;
/** Reading no faster than this leaves a flood to the broker, which skips it and says how much. */
const READ_PAUSE = 100;

export function messageTail(lifetime, target) {
  const typed = { selector: "" };
  let messages = [];
  let seen = 0;
  let watch = null;
  let isOpen = false;
  let problem = null;

  function take(batch) {
    const missed = (line) => (line.startsWith('{"missed"') ? parse(line).missed : 1);
    seen += batch.reduce((sum, line) => sum + missed(line), 0);
    const newest = batch.slice(-KEPT_ROWS).flatMap((line) => parse(line).message ?? []);
    messages = [...newest.reverse(), ...messages].slice(0, KEPT_ROWS);
  }

  async function start() {
    watch = new AbortController();
    [messages, seen, problem] = [[], 0, null];
    const signal = AbortSignal.any([watch.signal, lifetime]);
    const query = { target, selector: typed.selector.trim(), body_bytes: BODY_BYTES };
    try {
      const response = await request("GET", "tail", { query, signal });
      isOpen = true;
      redraw();
      for await (const batch of lines(response)) {
        if (signal.aborted) break;
        take(batch);
        redraw();
        await new Promise((resolve) => setTimeout(resolve, READ_PAUSE));
      }
    } catch (error) {
      problem = signal.aborted ? null : error;
    }
    if (!signal.aborted) stop();
  }

  function stop() {
    watch?.abort();
    [watch, isOpen] = [null, false];
    redraw();
  }

  function content() {
    if (messages.length > 0) return messageTable(messages, [COLUMNS.priority, COLUMNS.sent]);
    return isOpen
      ? empty("overview", "Watching", "Messages show here as they arrive.")
      : empty("overview", "See messages as they arrive", "Watching takes none from their consumers.");
  }

  document.addEventListener("visibilitychange", stop, { signal: lifetime });
  return () =>
    h("section.card",
      h("div.toolbar",
        form(watch ? stop : start,
          selectorBox(typed),
          button(watch ? "Stop" : "Watch", null, { type: "submit", icon: watch ? "pause" : "play" }),
        ),
        seen > 0 && h("div.pager", h("span", plural(seen, "message"))),
      ),
      problemNotice(problem),
      content(),
    );
}
