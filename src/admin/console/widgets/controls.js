// Buttons, fields, tabs and pagers.

import { h } from "../core/dom.js";
import { icon } from "./icons.js";

/** One that is `off` can keep the focus, which a disabled one would drop. */
export function button(label, onclick, { icon: picture, tone, off, ...props } = {}) {
  const state = off ? { "aria-disabled": "true", onclick: (event) => event.preventDefault() } : { onclick };
  return h("button.button", { type: "button", class: tone, ...state, ...props }, picture && icon(picture), label);
}

export function iconButton(picture, label, onclick, options) {
  return button(null, onclick, { icon: picture, tone: "bare", title: label, "aria-label": label, ...options });
}

/** The props that tie a control to `model[name]`. */
export function bound(model, name) {
  return { value: model[name] ?? "", oninput: (event) => (model[name] = event.target.value) };
}

export function input(props) {
  return h("input", { autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...props });
}

export function select(options, props) {
  return h("select", props, options.map((option) => h("option", option)));
}

export function field(label, control) {
  return h("label.field", h("span", label), control);
}

export function checkbox(label, model, name) {
  const onchange = (event) => (model[name] = event.target.checked);
  return h("label.check", h("input", { type: "checkbox", checked: model[name], onchange }), label);
}

export function searchBox(picture, label, props) {
  return h("div.search", icon(picture), input({ type: "search", "aria-label": label, ...props }), h("kbd", "/"));
}

export function form(onsubmit, ...children) {
  const submit = (event) => {
    event.preventDefault();
    return onsubmit();
  };
  return h("form", { onsubmit: submit }, ...children);
}

/** `previous` and `next` are handlers, or false at an end. */
export function pager(text, previous, next) {
  return h("div.pager",
    h("span", text),
    (previous || next) && [
      iconButton("previous", "Previous page", previous, { off: !previous }),
      iconButton("next", "Next page", next, { off: !next }),
    ],
  );
}

/** `panels` are `{ name, count, view }`, and `model.tab` names the open one. */
export function tabs(model, panels) {
  const open = panels.find(({ name }) => name === model.tab) ?? panels[0];
  const onkeydown = (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step || event.altKey) return;
    const index = (panels.indexOf(open) + step + panels.length) % panels.length;
    model.tab = panels[index].name;
    event.currentTarget.children[index].focus();
  };
  const tab = ({ name, count }) => {
    const isOpen = name === open.name;
    const props = { role: "tab", "aria-selected": String(isOpen), tabindex: isOpen ? 0 : -1 };
    return h("button", { ...props, onclick: () => (model.tab = name) }, name, count && h("span.count", count));
  };
  return [
    h("div.tabs", { role: "tablist", onkeydown }, panels.map(tab)),
    h("div.stack", { role: "tabpanel", "aria-label": open.name, key: open.name }, open.view()),
  ];
}
