// One message, opened beside its list, with what can be done to it.

import { get, request } from "../core/api.js";
import { h, redraw } from "../core/dom.js";
import { save } from "../core/download.js";
import { button, iconButton } from "../widgets/controls.js";
import { openDialog } from "../widgets/dialog.js";
import { problemNotice } from "../widgets/parts.js";
import { messageContent, stateBadge } from "./content.js";
import { pickButton } from "./picking.js";
import { fromBase64, openBody } from "./values.js";
import { findings } from "./why.js";

const SHOWN_BODY_BYTES = 64 * 1024;
const GONE = "This message is no longer here.";

/** `source` is the `{ path, target, reload }` of the list that holds it; a tail's copy has none. */
export function openMessage(message, source) {
  openDialog("Message", "drawer", ({ close, lifetime }) => {
    const query = source && { target: source.target, cursor: message.stored.place, limit: 1 };
    let reasons = null;
    let problem = null;
    let content = messageContent(message);

    const attempt = (action) => () => action().catch((error) => (problem = error)).finally(redraw);

    async function loadMore() {
      const page = await get(source.path, { ...query, body_bytes: SHOWN_BODY_BYTES }, lifetime);
      if (page.messages.length === 0) throw new Error(GONE);
      content = messageContent(page.messages[0]);
    }

    async function explain() {
      reasons = await get("why", { target: source.target, message: message.id }, lifetime);
    }

    async function download() {
      const [whole] = (await (await request("GET", source.path, { query })).json()).messages;
      if (!whole) throw new Error(GONE);
      const { type, content } = openBody(whole.body);
      if (type === "text") save("body.txt", content);
      else if (type === "bytes" || type === "object") save("body.bin", fromBase64(content));
      else save("body.json", JSON.stringify(whole.body));
    }

    function actions() {
      const done = () => {
        close();
        source.reload();
      };
      // Once its queue has been made anew, another message can have the place.
      const selector = `JMSMessageID = '${message.id.replaceAll("'", "''")}'`;
      const pick = (action) => pickButton(action, () => ({ target: query.target, cursor: query.cursor, selector }), done);
      const saving = button("Save body", attempt(download), { icon: "download" });
      if (source.path === "schedules") return [saving, pick("cancel")];
      return [
        button("Why is it here?", attempt(explain), { icon: "branches" }),
        saving,
        message.stored.state !== "in-flight" &&
          [message.original_destination && pick("retry"), pick("move"), pick("delete")],
      ];
    }

    if (source && openBody(message.body).isCut) attempt(loadMore)();
    return () => [
      h("header", h("h2", "Message"), source && stateBadge(message.stored), iconButton("close", "Close", close)),
      source && h("div.actions", actions()),
      h("div.stack", problemNotice(problem), reasons && findings(reasons), content),
    ];
  });
}
