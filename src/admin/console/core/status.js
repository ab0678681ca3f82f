// The broker's status, which every page shows a part of, and the history of its totals.

import { get } from "./api.js";
import { History } from "./history.js";
import { live } from "./live.js";

export let status = null;
export let totals = null;
let clockOffset = 0;

export function watchStatus(lifetime) {
  totals = new History();
  const load = async (signal) => {
    const answer = await get("status", {}, signal);
    clockOffset = answer.now - Date.now();
    totals.add(answer.totals, answer.now);
    return answer;
  };
  status = live(lifetime, load, 1000);
}

/** By the broker's clock, which ages are measured on. */
export function now() {
  return Date.now() + clockOffset;
}
