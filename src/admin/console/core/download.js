// A plain link would not carry the login, so files are fetched first and then saved.

/** `content` is a Blob, bytes or text. It is never given a type that a browser would run. */
export function save(name, content) {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
