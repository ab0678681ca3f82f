// The form that a broker with users asks for.

import { get, useLogin } from "../core/api.js";
import { h } from "../core/dom.js";
import { brand } from "../shell.js";
import { bound, button, field, form, input } from "../widgets/controls.js";
import { problemNotice } from "../widgets/parts.js";

/** It `isOptional` where the broker lets anonymous users see something. */
export function loginPage(onLogin, isOptional) {
  const typed = { user: "", password: "" };
  let problem = null;
  let isBusy = false;

  async function submit() {
    [isBusy, problem] = [true, null];
    useLogin(typed.user, typed.password);
    await get("status").then(onLogin, (error) => (problem = error));
    [isBusy, typed.password] = [false, ""];
  }

  const view = () =>
    h("main.login",
      h("div.card",
        form(submit,
          h("h1.brand", brand()),
          h("p.about", "Log in to this broker's console."),
          field("User", input({ autocomplete: "username", required: true, ...bound(typed, "user") })),
          field("Password", input({ type: "password", autocomplete: "current-password", ...bound(typed, "password") })),
          problemNotice(problem),
          button("Log in", null, { type: "submit", tone: "primary", off: isBusy }),
          isOptional && button("Cancel", onLogin),
        ),
      ),
    );
  return { title: "Log in", view };
}
