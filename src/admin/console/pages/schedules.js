// The messages that wait for their time.

import { messageBrowser } from "../messages/browser.js";
import { heading } from "../widgets/parts.js";

export function schedulesPage(lifetime, params) {
  const browser = messageBrowser(lifetime, params, "schedules", "");
  const title = "Schedules";
  const view = () => [heading(title, "Messages that wait for their time, the soonest first."), browser.view()];
  return { section: "schedules", title, view };
}
