// Line drawings on a grid of 20.

import { h } from "../core/dom.js";

const ring = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;

const PATHS = {
  overview: "M2 11h3.5L8 4l4 12 2.5-6H18",
  queues: "M3 9h14v7.5H3zM4.5 6h11M6.5 3h7",
  topics: `${ring(4.5, 10, 2)}M6.5 10H17M6 8.5C8 5 10 4.5 17 4.5M6 11.5c2 3.5 4 4 11 4`,
  subscriptions: "M5 3h10v14l-5-3.5L5 17z",
  connections: "M7.5 2.5V6M12.5 2.5V6M5 6h10v3a5 5 0 0 1-10 0zM10 14v4",
  schedules: `${ring(10, 10, 7.5)}M10 6v4l3 2`,
  branches: `${ring(10, 10, 7.5)}M7.8 8a2.2 2.2 0 1 1 3.2 2c-.7.4-1 .7-1 1.3M10 14v.01`,
  good: `${ring(10, 10, 7.5)}M7 10.2l2 2 4-4.4`,
  info: `${ring(10, 10, 7.5)}M10 9.5V14M10 6.5v.01`,
  warn: "M10 3l8 13.5H2zM10 8.5v3M10 14v.01",
  bad: `${ring(10, 10, 7.5)}M10 6v4.5M10 13.5v.01`,
  search: `${ring(9, 9, 5.5)}M13 13l4 4`,
  filter: "M3 4h14l-5.5 6.5V16l-3-1.5v-4z",
  theme: `${ring(10, 10, 7)}M10 3v14M10 7l3.5-3M10 11l6-5M10 15l7-6`,
  leave: "M8 3.5H4v13h4M8.5 10H17M14 7l3 3-3 3",
  user: `${ring(10, 6.5, 3)}M4 17c.5-6 11.5-6 12 0`,
  add: "M10 4v12M4 10h12",
  close: "M5 5l10 10M15 5L5 15",
  send: "M17.5 2.5l-5 15-3.5-6.5-6.5-3.5zM9 11l4-4",
  pause: "M7 4.5v11M13 4.5v11",
  play: "M6 4l10 6-10 6z",
  trash: "M3.5 5.5h13M8 3h4M5 5.5L6 17h8l1-11.5",
  move: "M3 10h13M11.5 5.5L16 10l-4.5 4.5",
  retry: "M7 3.5L3.5 7 7 10.5M3.5 7H12a4.5 4.5 0 0 1 0 9H7",
  refresh: "M16.5 10a6.5 6.5 0 1 1-2.5-5.1L16 6.5M16.5 3v4h-4",
  download: "M10 3v10M6 9l4 4 4-4M4 17h12",
  previous: "M12 5l-5 5 5 5",
  next: "M8 5l5 5-5 5",
};

export function icon(name) {
  return h("svg.icon", { viewBox: "0 0 20 20", "aria-hidden": "true" }, h("path", { d: PATHS[name] }));
}
