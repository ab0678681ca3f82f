// The broker keeps only counters, so rates and depths are sampled here while a page is open.

const KEPT_MILLIS = 10 * 60_000;
/** A refresh right after a poll would give a rate over a few milliseconds. */
const SHORTEST_STEP = 500;

export class History {
  samples = [];

  add({ enqueued, dequeued, waiting, in_flight }, time = Date.now()) {
    this.samples = this.samples.filter((sample) => sample.time <= time && time - sample.time <= KEPT_MILLIS);
    const last = this.samples.at(-1);
    if (last && time - last.time < SHORTEST_STEP) return;
    // Counters fall when a destination is deleted, and there is no telling the rate then.
    const rate = (now, before) => (now >= before ? ((now - before) * 1000) / (time - last.time) : null);
    const rates = { rate_in: rate(enqueued, last?.enqueued), rate_out: rate(dequeued, last?.dequeued) };
    this.samples.push({ time, enqueued, dequeued, waiting, in_flight, ...rates });
  }
}
