// JMS's typed values and bodies, as the API writes them in JSON.

const HEX_ROW = 16;

export function fromBase64(text) {
  return Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
}

export function toBase64(bytes) {
  return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
}

export function hex(bytes) {
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join(" ");
}

export function fromHex(text) {
  const digits = text.replace(/\s/g, "");
  if (/[^0-9a-f]/i.test(digits) || digits.length % 2 > 0) {
    throw new Error("Write bytes as pairs of hexadecimal digits, such as 0a ff 3c.");
  }
  return Uint8Array.from(digits.match(/../g) ?? [], (pair) => parseInt(pair, 16));
}

/** STOMP and AMQP clients often send text as bytes. Gives null unless they are printable UTF-8. */
export function asText(bytes) {
  // As a stream, so that a character that a cut has split is left out.
  const text = new TextDecoder().decode(bytes, { stream: true });
  return text === "" || /[\ufffd\0-\x08\x0e-\x1f]/.test(text) ? null : text;
}

/** Offsets, bytes, and those of them that are printable. */
export function hexDump(bytes) {
  const printable = (byte) => (byte >= 0x20 && byte < 0x7f ? String.fromCharCode(byte) : ".");
  const line = (_, index) => {
    const offset = index * HEX_ROW;
    const row = bytes.subarray(offset, offset + HEX_ROW);
    const text = Array.from(row, printable).join("");
    return `${offset.toString(16).padStart(6, "0")}  ${hex(row).padEnd(HEX_ROW * 3)} ${text}`;
  };
  return Array.from({ length: Math.ceil(bytes.length / HEX_ROW) }, line).join("\n");
}

/** A value's JMS `type`, and the value as `text`. */
export function describe(value) {
  if (value === null) return { type: "null", text: "null" };
  if (Array.isArray(value)) return { type: "list", text: `[${listText(value)}]` };
  if (typeof value === "number") return { type: "int", text: String(value) };
  if (typeof value !== "object") return { type: typeof value, text: String(value) };
  const [[type, inner]] = Object.entries(value);
  if (type === "map") return { type, text: `{${mapText(inner)}}` };
  if (type === "bytes") return { type, text: hex(fromBase64(inner)) };
  return { type, text: type === "char" ? String.fromCharCode(inner) : String(inner) };
}

function listText(items) {
  return items.map((item) => describe(item).text).join(", ");
}

function mapText(entries) {
  return Object.entries(entries).map(([name, value]) => `${name}: ${describe(value).text}`).join(", ");
}

/** A body's `type` and `content`, and whether that is only its start. */
export function openBody(body) {
  if (body === "empty") return { type: body };
  const [[type, content]] = Object.entries(body);
  return type === "cut" ? { ...openBody(content), isCut: true } : { type, content };
}

/** One line that stands for a body. */
export function preview(body) {
  const { type, content } = openBody(body);
  if (type === "bytes" || type === "object") return asText(fromBase64(content)) ?? hex(fromBase64(content));
  if (type === "map") return mapText(content);
  return type === "stream" ? listText(content) : (content ?? "");
}
