// Numbers, sizes and times as people read them.

const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
// Swedish writes dates as ISO 8601 does.
const calendar = new Intl.DateTimeFormat("sv", { dateStyle: "short", timeStyle: "medium" });
const TIME_UNITS = [["d", 86_400], ["h", 3600], ["min", 60], ["s", 1]];

export const number = whole.format;
export const compact = short.format;

export function plural(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function size(bytes) {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
  return `${number(Number((bytes / 1024 ** power).toFixed(1)))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** Its two largest units: `3 h 20 min`. */
export function duration(millis) {
  const seconds = Math.max(Math.floor(millis / 1000), 0);
  const first = TIME_UNITS.findIndex(([, length]) => seconds >= length);
  const [[unit, length], lesser] = TIME_UNITS.slice(first);
  const rest = lesser ? Math.floor((seconds % length) / lesser[1]) : 0;
  return `${number(Math.floor(seconds / length))} ${unit}${rest > 0 ? ` ${rest} ${lesser[0]}` : ""}`;
}

/** In the browser's time zone. A client can send a time that no calendar has. */
export function dateTime(millis) {
  return Number.isNaN(new Date(millis).getTime()) ? String(millis) : calendar.format(millis);
}

export function capitalized(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
