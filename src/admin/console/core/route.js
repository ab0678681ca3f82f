// The page and its settings are in the address's fragment: `#/queues?search=orders`.

import { queryString } from "./api.js";

export function currentRoute() {
  const [, page, query] = location.hash.match(/^#?\/?([^?]*)(.*)$/s);
  return { page, params: Object.fromEntries(new URLSearchParams(query)) };
}

export function pageLink(page, params = {}) {
  return `#/${page}${queryString(params)}`;
}

export function targetLink(target) {
  return pageLink("destination", { target });
}

/** Notes settings in the address, so that the back button and a shared link restore them. */
export function remember(changes) {
  const { page, params } = currentRoute();
  history.replaceState(null, "", pageLink(page, { ...params, ...changes }));
}

/** `temp-queue://a` is of the kind `queue`, is temporary, and has the name `a`. */
export function splitTarget(target) {
  const [, temporary, kind = "queue", name] = target.match(
    /^(?:(temp-)?(queue|topic|subscription):\/\/)?(.*)$/s,
  );
  return { kind, name, isTemporary: Boolean(temporary) };
}
