// The list of subscriptions: the broker's durable and shared ones, or all that one topic feeds.

import { post } from "../core/api.js";
import { h } from "../core/dom.js";
import { targetLink } from "../core/route.js";
import { bound, button, checkbox, field, input } from "../widgets/controls.js";
import { ask } from "../widgets/dialog.js";
import { from, listing } from "../widgets/listing.js";
import { badge, code, destinationLink, empty, heading } from "../widgets/parts.js";
import { COUNTER_COLUMNS } from "../widgets/table.js";

const COLUMNS = [
  {
    label: "Name",
    kind: "wide",
    sort: "",
    cell: (row) => [
      h("a.name", { href: targetLink(row.target) }, subscriptionName(row)),
      subscriptionBadges(row),
      row.paused > 0 && badge("paused", "warn"),
      h("small", row.client_id, row.client_id && row.selector && " · ", code(row.selector)),
    ],
  },
  { label: "Topic", cell: (row) => destinationLink(row.topic) },
  ...COUNTER_COLUMNS,
];

export function subscriptionName({ name }) {
  return name ?? "Plain subscriber";
}

export function subscriptionBadges({ durable, shared }) {
  return [durable && badge("durable"), shared && badge("shared")];
}

export function subscriptionList(lifetime, params, topic) {
  return listing(lifetime, params, {
    noun: "subscriptions",
    load: from("subscriptions", { topic }),
    columns: COLUMNS,
    key: (row) => row.target,
    nothing: empty("subscriptions", "No subscriptions", "A topic keeps a message only for those who have subscribed."),
  });
}

export function subscriptionsPage(lifetime, params) {
  const rows = subscriptionList(lifetime, params);
  const create = button("New subscription", askToSubscribe, { icon: "add", tone: "primary" });
  const about = "The durable and the shared ones. A topic's page lists its plain subscribers too.";
  const title = "Subscriptions";
  return { section: "subscriptions", title, view: () => [heading(title, about, create), rows()] };
}

function askToSubscribe() {
  const typed = { shared: false };
  const text = (label, name, props) => field(label, input({ ...bound(typed, name), ...props }));
  ask({
    title: "New durable subscription",
    verb: "Create",
    body: () => [
      text("Topic", "topic", { required: true }),
      text("Name", "name", { required: true }),
      text("Client id", "client_id", { required: !typed.shared }),
      text("Selector", "selector", { class: "mono", placeholder: "All messages" }),
      checkbox("Shared by several consumers", typed, "shared"),
    ],
    act: async () => {
      await post("subscriptions", { ...typed, client_id: typed.client_id || null, selector: typed.selector || null });
      return `Created ${typed.name}.`;
    },
  });
}
