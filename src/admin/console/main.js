// Shows the login form or the page that the address names.

import { whenLoginIsNeeded } from "./core/api.js";
import { mount, redraw } from "./core/dom.js";
import { currentRoute } from "./core/route.js";
import { status, watchStatus } from "./core/status.js";
import { branchesPage } from "./pages/branches.js";
import { connectionsPage } from "./pages/connections.js";
import { destinationPage } from "./pages/destination.js";
import { destinationsPage } from "./pages/destinations.js";
import { loginPage } from "./pages/login.js";
import { overviewPage } from "./pages/overview.js";
import { schedulesPage } from "./pages/schedules.js";
import { subscriptionsPage } from "./pages/subscriptions.js";
import { shell } from "./shell.js";
import { closeDialogs } from "./widgets/dialog.js";

// Each takes its lifetime and the address's parameters, and gives its `section`, `title` and `view`.
const PAGES = new Map([
  ["queues", destinationsPage("queue")],
  ["topics", destinationsPage("topic")],
  ["subscriptions", subscriptionsPage],
  ["connections", connectionsPage],
  ["schedules", schedulesPage],
  ["branches", branchesPage],
  ["destination", destinationPage],
]);

let session;
let visit;
let page;
let login = null;

function startSession() {
  login = null;
  session = new AbortController();
  watchStatus(session.signal);
  openPage();
}

function askToLogIn({ isOptional = false } = {}) {
  if (login) return;
  session.abort();
  login = loginPage(startSession, isOptional);
  openPage();
  redraw();
  queueMicrotask(() => document.querySelector("input").focus());
}

function openPage() {
  visit?.abort();
  closeDialogs();
  if (login) return;
  visit = new AbortController();
  const route = currentRoute();
  page = (PAGES.get(route.page) ?? overviewPage)(visit.signal, route.params);
  redraw();
}

function view() {
  document.title = `${(login ?? page).title} · postino`;
  if (login) return login.view();
  return (status.value ?? status.problem) && shell(page, () => askToLogIn({ isOptional: true }));
}

whenLoginIsNeeded(askToLogIn);

addEventListener("hashchange", () => {
  openPage();
  scrollTo(0, 0);
  queueMicrotask(() => document.querySelector("main").focus({ preventScroll: true }));
});

addEventListener("keydown", (event) => {
  const search = document.querySelector("main input[type=search]");
  if (event.key !== "/" || !search || event.target.closest("input, textarea, dialog")) return;
  event.preventDefault();
  search.focus();
});

startSession();
mount(document.getElementById("app"), view);
