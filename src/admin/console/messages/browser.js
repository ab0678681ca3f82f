// Pages through a queue, a subscription or the schedules. A page stays still until it is asked to change.

import { get } from "../core/api.js";
import { h, redraw } from "../core/dom.js";
import { number } from "../core/format.js";
import { remember } from "../core/route.js";
import { bound, button, form, iconButton, pager, searchBox } from "../widgets/controls.js";
import { empty, loading, problemNotice } from "../widgets/parts.js";
import { pickButton } from "./picking.js";
import { COLUMNS, messageTable } from "./rows.js";

const PAGE_ROWS = 25;
const PREVIEW_BYTES = 256;

export function selectorBox(model) {
  const placeholder = "Selector, such as JMSPriority > 4";
  return searchBox("filter", "Selector", { class: "mono", placeholder, ...bound(model, "selector") });
}

/** `path` is `messages` or `schedules`. */
export function messageBrowser(lifetime, params, path, target) {
  const typed = { selector: params.selector ?? "" };
  const source = { path, target, reload: load };
  let selector = typed.selector;
  // The cursor of each page up to this one.
  let trail = [null];
  let page = { messages: [], next: null };
  let search = null;
  let problem = null;
  let isStale = false;

  /** The broker answers a long search in parts, and each is shown as it comes. */
  async function load() {
    search?.abort();
    const mine = (search = new AbortController());
    const signal = AbortSignal.any([mine.signal, lifetime]);
    let found = { messages: [], next: trail.at(-1) };
    [problem, isStale] = [null, false];
    try {
      do {
        const limit = PAGE_ROWS - found.messages.length;
        const query = { target, selector, cursor: found.next, limit, body_bytes: PREVIEW_BYTES };
        const part = await get(path, query, signal);
        page = found = { messages: [...found.messages, ...part.messages], next: part.next };
        redraw();
      } while (found.next && found.messages.length < PAGE_ROWS);
    } catch (error) {
      if (signal.aborted) return;
      [problem, page] = [error, { messages: [], next: null }];
    }
    search = null;
    redraw();
  }

  function turnTo(cursors) {
    trail = cursors;
    return load();
  }

  function applySelector() {
    selector = typed.selector.trim();
    remember({ selector });
    return turnTo([null]);
  }

  /** A selector that was typed but not applied counts too: a purge must not take more than it says. */
  function picking() {
    if (typed.selector.trim() !== selector) applySelector();
    return { target, selector: selector || null };
  }

  /** What is held has changed. An empty page has nothing to keep still. */
  function outdate() {
    if (page.messages.length > 0 || selector || search) isStale = true;
    else load();
  }

  function content() {
    const { messages } = page;
    const { origin, destination, state, priority, redeliveries, size, arrival, due } = COLUMNS;
    const columns = path === "schedules"
      ? [destination, priority, size, due]
      : [hasDeadLetters() && origin, state, priority, redeliveries, size, arrival].filter(Boolean);
    if (messages.length > 0) return messageTable(messages, columns, source);
    if (search) return loading(selector ? "Searching…" : "Loading…");
    if (trail.length > 1) return empty("queues", "No more messages");
    if (selector) return empty("filter", "No message matches", "Change the selector, or clear it to see them all.");
    return path === "schedules"
      ? empty("schedules", "Nothing is scheduled", "Messages that are sent with a delay wait here.")
      : empty("queues", "No messages", "Nothing is waiting or in flight.");
  }

  function hasDeadLetters() {
    return page.messages.some((message) => message.original_destination);
  }

  function view() {
    const pick = (action) => pickButton(action, picking, () => turnTo([null]));
    const first = (trail.length - 1) * PAGE_ROWS;
    const range = page.messages.length > 0 && `${number(first + 1)}–${number(first + page.messages.length)}`;
    return h("section.card", { "aria-label": "Messages", "aria-busy": String(Boolean(search)) },
      h("div.toolbar",
        form(applySelector, selectorBox(typed), button("Filter", null, { type: "submit" })),
        h("div.actions",
          path === "schedules" ? pick("cancel") : [hasDeadLetters() && pick("retry"), pick("move"), pick("purge")],
        ),
        h("div.paging",
          iconButton("refresh", "Refresh", load, { tone: isStale ? "bare stale" : "bare" }),
          pager(range,
            trail.length > 1 && (() => turnTo(trail.slice(0, -1))),
            page.next && (() => search ?? turnTo([...trail, page.next])),
          ),
        ),
      ),
      problem ? problemNotice(problem) : content(),
    );
  }

  load();
  return { view, reload: load, outdate };
}
