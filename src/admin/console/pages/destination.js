// One queue, topic or subscription.

import { get, post, remove } from "../core/api.js";
import { h } from "../core/dom.js";
import { capitalized, number, plural, size } from "../core/format.js";
import { History } from "../core/history.js";
import { live, refreshAll } from "../core/live.js";
import { pageLink, splitTarget } from "../core/route.js";
import { messageBrowser } from "../messages/browser.js";
import { askToSend } from "../messages/send.js";
import { messageTail } from "../messages/tail.js";
import { findings } from "../messages/why.js";
import { activityCharts } from "../widgets/chart.js";
import { button, tabs } from "../widgets/controls.js";
import { ask } from "../widgets/dialog.js";
import {
  age, badge, code, destinationLink, empty, facts, heading, loading, pollNotice, tiles,
} from "../widgets/parts.js";
import { toast } from "../widgets/toast.js";
import { consumerList } from "./consumers.js";
import { losses } from "./overview.js";
import { subscriptionBadges, subscriptionList, subscriptionName } from "./subscriptions.js";

export function destinationPage(lifetime, params) {
  const { target = "" } = params;
  const { kind, name, isTemporary } = splitTarget(target);
  const section = `${kind}s`;
  const history = new History();
  const browser = kind === "topic" ? null : messageBrowser(lifetime, params, "messages", target);
  const first = browser
    ? { name: "Messages", view: browser.view }
    : { name: "Subscriptions", view: subscriptionList(lifetime, params, target) };
  const charts = activityCharts(history);
  const tail = messageTail(lifetime, target);
  const chosen = { tab: first.name };

  const details = live(lifetime, loadDetails, 1000);
  const why = live(lifetime, (signal) => get("why", { target }, signal));

  async function loadDetails(signal) {
    const answer = await get("details", { target }, signal);
    const changed = (counter) => answer[counter] !== details.value[counter];
    const isBack = details.problem && details.problem.status !== 0;
    if (isBack || (details.value && ["enqueued", "waiting", "in_flight"].some(changed))) browser?.outdate();
    history.add(answer);
    return answer;
  }

  async function setPaused(isPaused) {
    await post(isPaused ? "pause" : "resume", { target }).then(
      () => toast(isPaused ? "Delivery is paused. Sends go on." : "Delivery has resumed."),
      (problem) => toast(capitalized(problem.message), "bad"),
    );
    refreshAll();
  }

  function askToDelete() {
    const held = () => details.value.waiting + details.value.in_flight;
    ask({
      title: `Delete this ${kind}?`,
      verb: "Delete",
      isDestructive: true,
      body: () => [
        h("p.summary", "It will be deleted for good, with its ", h("strong", plural(held(), "message")), "."),
        facts([capitalized(kind), code(shownName())]),
      ],
      act: async () => {
        await remove("destinations", target);
        return `Deleted ${shownName()}.`;
      },
      done: () => location.assign(pageLink(section)),
    });
  }

  function shownName() {
    return details.value?.subscription ? subscriptionName(details.value.subscription) : name;
  }

  function content(value) {
    const { subscription, paused } = value;
    return [
      heading(shownName(),
        [
          badge(isTemporary ? `temporary ${kind}` : kind, "info"),
          subscription && subscriptionBadges(subscription),
          paused > 0 && badge("paused", "warn"),
          value.bytes > 0 && badge(`holds ${size(value.bytes)}`),
          subscription && origin(subscription),
        ],
        !subscription && button("Send", () => askToSend(target, browser?.reload), { icon: "send", tone: "primary" }),
        button(paused ? "Resume" : "Pause", () => setPaused(!paused), { icon: paused ? "play" : "pause" }),
        button("Delete", askToDelete, { icon: "trash", tone: "risky" }),
      ),
      pollNotice(details),
      tiles(
        ["Waiting", number(value.waiting), value.oldest != null && ["oldest ", age(value.oldest)]],
        ["In flight", number(value.in_flight)],
        ["Consumers", number(value.consumers)],
        ["Enqueued", number(value.enqueued)],
        ["Dequeued", number(value.dequeued), losses(value)],
      ),
      pollNotice(why) || (why.value && findings(why.value)),
      tabs(chosen, [
        first,
        { name: "Consumers", count: value.consumers > 0 && number(value.consumers), view: () => consumerList(value) },
        { name: "Charts", view: charts },
        { name: "Tail", view: tail },
      ]),
    ];
  }

  function view() {
    const back = h("a.back", { href: pageLink(section) }, capitalized(section));
    if (details.problem?.status === 404) {
      const absence = empty(section, `There is no such ${kind}`, "It may have been deleted.");
      return [back, heading(name), h("section.card", absence)];
    }
    return [back, details.value ? content(details.value) : pollNotice(details) || loading()];
  }

  return {
    section,
    view,
    get title() {
      return shownName();
    },
  };
}

function origin({ topic, client_id, selector }) {
  return h("span",
    "to ", destinationLink(topic),
    client_id != null && [" for ", code(client_id)],
    selector != null && [" where ", code(selector)],
  );
}
