// Values that are asked for again and again while the tab is in sight.

import { redraw } from "./dom.js";

/** A slow answer lengthens the wait, so that a poll takes about a tenth of the broker's time at most. */
const REST_PER_WORK = 9;
const LONGEST_WAIT = 10_000;
const running = new Set();

/** Keeps `value` (or `problem`) up to date from `load(signal)`, until `lifetime` aborts. */
export function live(lifetime, load, period = 2000) {
  let timer;
  let attempt;
  const self = { value: null, problem: null, refresh };

  function stop() {
    clearTimeout(timer);
    attempt?.abort();
  }

  async function refresh() {
    stop();
    if (document.hidden || lifetime.aborted) return;
    const { signal } = (attempt = new AbortController());
    const start = performance.now();
    const outcome = await load(signal).then(
      (value) => ({ value, problem: null }),
      (problem) => ({ problem }),
    );
    if (signal.aborted) return;
    Object.assign(self, outcome);
    redraw();
    const rest = Math.min((performance.now() - start) * REST_PER_WORK, LONGEST_WAIT);
    timer = setTimeout(refresh, Math.max(period, rest));
  }

  running.add(self);
  lifetime.addEventListener("abort", () => {
    stop();
    running.delete(self);
  });
  refresh();
  return self;
}

export function refreshAll() {
  for (const value of running) value.refresh();
}

document.addEventListener("visibilitychange", refreshAll);
