// The whole broker at a glance.

import { list, request } from "../core/api.js";
import { h, redraw } from "../core/dom.js";
import { save } from "../core/download.js";
import { dateTime, duration, number, plural, size } from "../core/format.js";
import { live } from "../core/live.js";
import { pageLink } from "../core/route.js";
import { status, totals } from "../core/status.js";
import { activityCharts } from "../widgets/chart.js";
import { button } from "../widgets/controls.js";
import { ask } from "../widgets/dialog.js";
import { card, code, empty, facts, heading, loading, notice, pollNotice, tiles } from "../widgets/parts.js";
import { COUNTER_COLUMNS, table } from "../widgets/table.js";
import { NAME_COLUMN, targetOf } from "./destinations.js";

const DEEPEST = { kind: "queue", sort: "waiting", limit: 6 };

export function overviewPage(lifetime) {
  const deepest = live(lifetime, (signal) => list("destinations", DEEPEST, signal));
  const charts = activityCharts(totals);

  function queues() {
    if (!deepest.value) return pollNotice(deepest) || loading();
    const { rows } = deepest.value;
    if (rows.length === 0) return empty("queues", "No queues yet", "The deepest ones will be listed here.");
    return table([NAME_COLUMN, ...COUNTER_COLUMNS.slice(0, 3)], rows, { key: targetOf });
  }

  const content = (broker) => [
    heading("Overview", `Up for ${duration(broker.now - broker.started)}`,
      button("Back up", askToBackUp, { icon: "download" }),
    ),
    broker.in_doubt > 0 && notice("warn",
      `${plural(broker.in_doubt, "XA transaction")} in doubt. `,
      h("a", { href: pageLink("branches") }, "Review"),
    ),
    tiles(
      ["Waiting", number(broker.totals.waiting), `${number(broker.totals.in_flight)} in flight`],
      ["Consumers", number(broker.totals.consumers), plural(broker.connections, "connection")],
      ["Memory", size(broker.memory_bytes), `of ${size(broker.memory_limit_bytes)}`],
      ["Enqueued", number(broker.totals.enqueued)],
      ["Dequeued", number(broker.totals.dequeued), losses(broker.totals)],
    ),
    charts(),
    h("div.pair", card("Deepest queues", queues()), card("Broker", about(broker))),
  ];
  return { section: "overview", title: "Overview", view: () => status.value && content(status.value) };
}

/** The messages that left without being consumed. */
export function losses({ expired, dropped }) {
  const parts = [expired > 0 && `${number(expired)} expired`, dropped > 0 && `${number(dropped)} dropped`];
  return parts.filter(Boolean).join(", ");
}

function about(broker) {
  const link = (href, text) => h("a", { href, target: "_blank" }, text);
  return facts(
    ["Version", broker.version],
    ["Id", code(broker.broker_id)],
    ["Started", dateTime(broker.started)],
    ["Listens on", broker.listeners.map((url) => h("div", code(url)))],
    ["Holds", `${plural(broker.queues, "queue")}, ${plural(broker.topics, "topic")}`],
    // The browser would ask for a password for the metrics, and then keep it past a logout.
    ["For tools", [broker.user == null && [link("metrics", "Metrics"), " · "], link("api/openapi.json", "OpenAPI")]],
  );
}

function askToBackUp() {
  let received = null;
  const body = () => [
    h("p", "Saves a consistent copy of the data folder as a tar file, while the broker goes on working."),
    h("p.about", "The browser holds it all before saving. For a large store, use ", code("postino backup"), "."),
    received != null && h("label.field", h("span", `Received ${size(received)}`), h("progress")),
  ];
  const transform = (chunk, output) => {
    received += chunk.length;
    output.enqueue(chunk);
    redraw();
  };
  const act = async (signal) => {
    received = 0;
    try {
      const response = await request("GET", "backup", { signal });
      const tar = await new Response(response.body.pipeThrough(new TransformStream({ transform }))).blob();
      save(`postino-${dateTime(Date.now()).replace(/\D/g, "-")}.tar`, tar);
      return `Saved a backup of ${size(tar.size)}.`;
    } catch (error) {
      throw error.status ? error : new Error("The backup was broken off, and nothing was saved.");
    } finally {
      received = null;
    }
  };
  ask({ title: "Back up the broker", verb: "Download", body, act });
}
