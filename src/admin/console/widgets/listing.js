// A live table that the broker searches, sorts and cuts into pages, so its length costs nothing here.

import { list } from "../core/api.js";
import { h } from "../core/dom.js";
import { number } from "../core/format.js";
import { live } from "../core/live.js";
import { remember } from "../core/route.js";
import { pager, searchBox } from "./controls.js";
import { empty, loading, pollNotice } from "./parts.js";
import { table } from "./table.js";

const PAGE_ROWS = 50;
const TYPING_PAUSE = 150;

/** The rows of the API's `path` that fit `filter`. */
export function from(path, filter) {
  return (query, signal) => list(path, { ...filter, ...query }, signal);
}

/** `load(query, signal)` gives `{ rows, total }`, and `nothing` is shown while there are no rows at all. */
export function listing(lifetime, params, { noun, load, columns, key, nothing }) {
  const query = { search: params.search ?? "", sort: params.sort ?? "", offset: Number(params.offset) || 0 };
  let typing;

  const page = live(lifetime, async (signal) => {
    const asked = { ...query, limit: PAGE_ROWS };
    const answer = await load(asked, signal);
    if (answer.rows.length === 0 && asked.offset > 0) change({ offset: 0 });
    return { ...answer, ...asked };
  });

  function change(changes) {
    if (lifetime.aborted) return;
    Object.assign(query, changes);
    remember({ ...query, offset: query.offset || null });
    page.refresh();
  }

  function oninput(event) {
    query.search = event.target.value;
    clearTimeout(typing);
    typing = setTimeout(() => change({ offset: 0 }), TYPING_PAUSE);
  }

  function position({ rows, total, offset }) {
    return pager(
      `${number(offset + 1)}–${number(offset + rows.length)} of ${number(total)}`,
      offset > 0 && (() => change({ offset: Math.max(offset - PAGE_ROWS, 0) })),
      offset + PAGE_ROWS < total && (() => change({ offset: offset + PAGE_ROWS })),
    );
  }

  function content({ rows, search, sort }) {
    if (rows.length > 0) return table(columns, rows, { key, sort, onsort: (sort) => change({ sort, offset: 0 }) });
    return search ? empty("search", `No ${noun} match`, `None contains “${search}”.`) : nothing;
  }

  return () => [
    pollNotice(page),
    (page.value || !page.problem) && h("section.card", { "aria-label": noun },
      h("div.toolbar",
        searchBox("search", `Search ${noun}`, { placeholder: `Search ${noun}`, value: query.search, oninput }),
        page.value?.rows.length > 0 && position(page.value),
      ),
      page.value ? content(page.value) : loading(),
    ),
  ];
}
