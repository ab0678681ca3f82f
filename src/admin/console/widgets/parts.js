// Small pieces that pages are put together from.

import { h } from "../core/dom.js";
import { capitalized, dateTime, duration } from "../core/format.js";
import { splitTarget, targetLink } from "../core/route.js";
import { now } from "../core/status.js";
import { icon } from "./icons.js";

export function heading(title, about, ...actions) {
  return h("div.heading", h("div", h("h1", title), h("p", about)), h("div.actions", actions));
}

export function card(title, ...children) {
  return h("section.card", { "aria-label": title }, h("h2", title), children);
}

/** Each is `[label, value, note]`. */
export function tiles(...items) {
  const tile = ([label, value, note]) =>
    h("div.tile", { role: "group", "aria-label": label }, h("span", label), h("strong", value), h("small", note));
  return h("div.tiles", items.map(tile));
}

/** Each is `[label, value]`. Those without a value are left out. */
export function facts(...items) {
  const given = items.filter(([, value]) => value != null && value !== false);
  return h("dl.facts", given.map(([label, value]) => h("div", { key: label }, h("dt", label), h("dd", value))));
}

/** The tones are `good`, `info`, `warn` and `bad`. */
export function badge(text, tone) {
  return h("span.badge", { class: tone }, text);
}

export function notice(tone, ...text) {
  return h("div.notice", { class: tone, role: tone === "bad" && "alert" }, icon(tone), h("div", text));
}

export function problemNotice(problem) {
  return problem && notice("bad", capitalized(problem.message));
}

/** For a poll. That the broker is gone or standing by is said once, above the page. */
export function pollNotice({ problem }) {
  return ![0, 503].includes(problem?.status) && problemNotice(problem);
}

export function empty(picture, title, hint) {
  return h("div.empty", icon(picture), h("strong", title), h("p", hint));
}

export function loading(text = "Loading…") {
  return h("div.empty.loading", h("p", text));
}

export function code(text) {
  return text == null ? null : h("code", text);
}

export function age(time) {
  return h("time", { title: dateTime(time) }, duration(now() - time));
}

/** A pattern or a list has no page of its own. */
export function destinationLink(target) {
  const { name } = splitTarget(target);
  return /,|(^|\.)[*>](\.|$)/.test(name) ? name : h("a", { href: targetLink(target) }, name);
}
