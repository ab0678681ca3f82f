// What surrounds every page: the navigation, and warnings about the whole broker.

import { h } from "./core/dom.js";
import { compact } from "./core/format.js";
import { pageLink } from "./core/route.js";
import { status } from "./core/status.js";
import { switchTheme } from "./core/theme.js";
import { iconButton } from "./widgets/controls.js";
import { icon } from "./widgets/icons.js";
import { notice, problemNotice } from "./widgets/parts.js";

// The page, its name, and the field of the status that counts its rows.
const SECTIONS = [
  ["overview", "Overview"],
  ["queues", "Queues", "queues"],
  ["topics", "Topics", "topics"],
  ["subscriptions", "Subscriptions", "subscriptions"],
  ["connections", "Connections", "connections"],
  ["schedules", "Schedules"],
  ["branches", "In doubt", "in_doubt"],
];

export function brand() {
  return [h("img", { src: "console/logo.svg", alt: "", width: 30, height: 30 }), "postino"];
}

export function shell(page, askToLogIn) {
  const { value: broker, problem } = status;
  const link = ([section, name, counter]) =>
    h("a", { href: pageLink(section), "aria-current": section === page.section && "page" },
      icon(section),
      name,
      broker?.[counter] > 0 && h("span.count", { class: counter }, compact(broker[counter])),
    );
  return h("div.shell",
    h("button.skip", { onclick: () => document.querySelector("main").focus() }, "Skip to the page"),
    h("header.sidebar",
      h("a.brand", { href: pageLink("overview") }, brand()),
      h("nav", { "aria-label": "Pages" }, SECTIONS.map(link)),
      h("div.account",
        h("span.pulse", { class: problem && "lost" }),
        h("span.who", problem ? "Offline" : (broker.user ?? "Live")),
        iconButton("theme", "Switch between light and dark", switchTheme),
        broker?.user == null
          ? iconButton("user", "Log in as a user", askToLogIn)
          : iconButton("leave", "Log out", () => location.reload()),
      ),
    ),
    h("main", { tabindex: -1, class: problem && "outdated" },
      problemNotice(problem),
      broker?.disk_is_full && notice("bad", "The disk is full. Producers are refused until some of it is freed."),
      broker && page.view(),
    ),
  );
}
