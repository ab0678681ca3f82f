// Purge, move, retry and cancel: count what would be picked, ask, and then work in slices.

import { post } from "../core/api.js";
import { h, redraw } from "../core/dom.js";
import { number, plural } from "../core/format.js";
import { bound, button, field, input } from "../widgets/controls.js";
import { ask } from "../widgets/dialog.js";
import { code, facts, problemNotice } from "../widgets/parts.js";

const SLICE_MILLIS = 250;
const REMOVAL = { icon: "trash", isDestructive: true, effect: "will be deleted for good" };
const ACTIONS = {
  purge: { ...REMOVAL, path: "purge", verb: "Purge", past: "Purged" },
  delete: { ...REMOVAL, path: "purge", verb: "Delete", past: "Deleted" },
  cancel: {
    ...REMOVAL,
    path: "schedules/cancel",
    counter: "schedules/count",
    noun: "scheduled message",
    verb: "Unschedule",
    past: "Unscheduled",
  },
  move: { icon: "move", path: "move", verb: "Move", past: "Moved", effect: "will be moved" },
  retry: { icon: "retry", path: "retry", verb: "Retry", past: "Retried", effect: "will go back to the origin" },
};

/** `picking()` gives the `target`, a `selector` if any, and for one message its `cursor`. */
export function pickButton(name, picking, done) {
  const action = ACTIONS[name];
  const options = { icon: action.icon, tone: action.isDestructive && "risky", key: name };
  return button(action.verb, () => askToPick(action, picking(), done), options);
}

/** Adds each slice to `tally`. A stop waits for the slice under way, so that the tally is true. */
async function inSlices(path, picking, tally, lifetime) {
  let { cursor } = picking;
  do {
    const progress = await post(path, { ...picking, cursor, slice_millis: SLICE_MILLIS });
    tally.count += progress.count;
    tally.skipped += progress.skipped;
    tally.start ??= progress.start;
    cursor = progress.next;
    redraw();
  } while (cursor && !lifetime.aborted);
  tally.isWhole = !cursor;
}

function askToPick({ path, counter = "count", noun = "message", verb, past, effect, isDestructive }, picking, done) {
  const spared = counter === "count"
    ? "Messages in flight stay, and so do any that arrive from now on."
    : "Any that are scheduled from now on stay.";
  const found = { count: 0, skipped: 0 };
  const to = { name: "" };
  let worked = null;
  let problem = null;

  function summary() {
    if (!found.isWhole) return `Counting… ${number(found.count)} so far.`;
    if (found.count === 0) return `There is no ${noun} to ${verb.toLowerCase()}.`;
    return [h("strong", plural(found.count, noun)), ` ${effect}.`];
  }

  const body = () => [
    problem ? problemNotice(problem) : h("p.summary", { role: "status" }, summary()),
    facts(["From", code(picking.target || "all destinations")], ["Selector", !picking.cursor && code(picking.selector)]),
    path === "move" && field("Move to queue", input({ required: true, autofocus: true, ...bound(to, "name") })),
    !picking.cursor && found.start && h("p.about", spared),
    worked && h("label.field",
      h("span", `${past} ${number(worked.count)} of ${number(found.count)}`),
      h("progress", { max: found.count, value: worked.count + worked.skipped }),
    ),
  ];

  async function act(lifetime) {
    worked = { count: 0, skipped: 0 };
    const agreed = { ...picking, cursor: found.start ?? picking.cursor };
    await inSlices(path, { ...agreed, to: to.name || null }, worked, lifetime);
    return [
      `${past} ${plural(worked.count, noun)}.`,
      worked.skipped > 0 && `Left ${number(worked.skipped)} with no origin to go back to.`,
      !worked.isWhole && "Stopped before the end.",
    ].filter(Boolean).join(" ");
  }

  const prepare = (lifetime) =>
    inSlices(counter, picking, found, lifetime).catch((error) => (problem = error)).finally(redraw);
  const title = `${verb} ${picking.cursor ? `this ${noun}` : `${noun}s`}?`;
  ask({ title, verb, isDestructive, body, prepare, isReady: () => found.isWhole && found.count > 0, act, done });
}
