// Line charts of a `History`.

import { h } from "../core/dom.js";
import { compact, duration, number } from "../core/format.js";

const WIDTH = 600;
const HEIGHT = 100;
const SPANS = [1, 2, 5, 10].map((minutes) => minutes * 60_000);

/** The rates and the depth, side by side. */
export function activityCharts(history) {
  const perSecond = (rate) => `${rate < 10 ? Number(rate.toFixed(1)) : number(Math.round(rate))}/s`;
  const rates = chart("Rate", history, perSecond, { rate_in: "Enqueued", rate_out: "Dequeued" });
  const depth = chart("Depth", history, number, { waiting: "Waiting", in_flight: "In flight" });
  return () => h("div.pair", rates(), depth());
}

function chart(title, history, format, labels) {
  const series = Object.keys(labels);
  // Where the pointer is, from 0 at the left to 1.
  let pointer = null;
  const onpointerleave = () => (pointer = null);
  const onpointermove = ({ clientX, currentTarget }) => {
    const { left, width } = currentTarget.getBoundingClientRect();
    pointer = (clientX - left) / width;
  };

  return () => {
    const { samples } = history;
    const end = samples.at(-1)?.time ?? 0;
    const span = SPANS.find((span) => span >= end - (samples[0]?.time ?? 0)) ?? SPANS.at(-1);
    const top = roundUp(Math.max(...samples.flatMap((sample) => series.map((name) => sample[name] ?? 0))));
    const x = (sample) => (WIDTH * (1 - (end - sample.time) / span)).toFixed(1);
    const y = (value) => (HEIGHT * (1 - value / top)).toFixed(1);
    const shown = pointer == null ? samples.at(-1) : samples.find((sample) => x(sample) >= pointer * WIDTH);

    const line = (name) => {
      const known = samples.filter((sample) => sample[name] != null);
      if (known.length === 0) return null;
      const path = `M${known.map((sample) => `${x(sample)} ${y(sample[name])}`).join("L")}`;
      return h("g", { class: name },
        h("path.area", { d: `${path}V${HEIGHT}H${x(known[0])}z` }),
        h("path.line", { d: path }),
        shown?.[name] != null && h("path.dot", { d: `M${x(shown)} ${y(shown[name])}h0` }),
      );
    };
    const legend = (name) =>
      h("span.legend", { class: name }, labels[name], h("b", shown?.[name] == null ? "–" : format(shown[name])));

    return h("section.card.chart", { "aria-label": title },
      h("header", h("h2", title), series.map(legend)),
      h("div.plot", { "aria-hidden": "true" },
        h("div.y-axis", [top, top / 2, 0].map((value) => h("span", compact(value)))),
        h("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", onpointermove, onpointerleave },
          h("path.grid", { d: [0, HEIGHT / 2, HEIGHT].map((level) => `M0 ${level}H${WIDTH}`).join("") }),
          pointer != null && shown && h("path.cursor", { d: `M${x(shown)} 0V${HEIGHT}` }),
          series.map(line).reverse(),
        ),
        h("div.x-axis", [span, span / 2].map((ago) => h("span", `${duration(ago)} ago`)), h("span", "now")),
      ),
    );
  };
}

/** To a round number whose half is round too. */
function roundUp(value) {
  const magnitude = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return [2, 3, 4, 6, 8, 10].map((step) => step * magnitude).find((top) => top >= Math.max(value, 4));
}
