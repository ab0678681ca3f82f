// Modal dialogs. The browser keeps the focus inside one, closes it on Escape, and gives the focus back.

import { h, mount } from "../core/dom.js";
import { refreshAll } from "../core/live.js";
import { button, form } from "./controls.js";
import { problemNotice } from "./parts.js";
import { toast } from "./toast.js";

/** `start({ close, lifetime })` gives the dialog's view. */
export function openDialog(title, className, start) {
  const dialog = Object.assign(document.createElement("dialog"), { className, ariaLabel: title });
  const life = new AbortController();
  dialog.onclose = () => {
    life.abort();
    dialog.remove();
  };
  document.body.append(dialog);
  mount(dialog, start({ close: () => dialog.close(), lifetime: life.signal }));
  dialog.showModal();
}

export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

/**
 * Asks before it runs `act(lifetime)`, which gives a sentence on what it did. A refusal is shown in the
 * dialog, which keeps what was typed. `prepare(lifetime)` starts at once, and `isReady()` allows the action.
 */
export function ask({ title, verb, isDestructive, isWide, body, prepare, isReady = () => true, act, done }) {
  openDialog(title, isWide ? "wide" : "", ({ close, lifetime }) => {
    let isBusy = false;
    let problem = null;
    prepare?.(lifetime);

    async function submit() {
      [isBusy, problem] = [true, null];
      try {
        toast(await act(lifetime));
        close();
        done?.();
      } catch (error) {
        problem = error;
        if (lifetime.aborted) toast(error.message, "bad");
      }
      isBusy = false;
      refreshAll();
    }

    const tone = isDestructive ? "danger" : "primary";
    return () =>
      form(submit,
        h("h2", title),
        h("div.stack", body(), problemNotice(problem)),
        h("footer",
          button(isBusy ? "Stop" : "Cancel", close),
          button(verb, null, { type: "submit", tone, off: isBusy || !isReady() }),
        ),
      );
  });
}
