// A line that says how an action ended.

import { h, mount, redraw } from "../core/dom.js";
import { icon } from "./icons.js";

const SHOWN_MILLIS = 6000;
let shown = null;
let timer;

export function toast(text, tone = "good") {
  shown = h("div.toast", { class: tone }, icon(tone), h("span", text));
  redraw();
  clearTimeout(timer);
  timer = setTimeout(() => {
    shown = null;
    redraw();
  }, SHOWN_MILLIS);
}

mount(document.getElementById("toasts"), () => shown);
