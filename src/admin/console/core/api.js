// Calls to the broker's HTTP API. The password is kept in this module, and never stored.

let authorization = null;
let onRefused = () => {};

/** A call that failed. Its `status` is 0 if the broker did not answer. */
export class Problem extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export function useLogin(user, password) {
  const bytes = new TextEncoder().encode(`${user}:${password}`);
  authorization = `Basic ${btoa(String.fromCharCode(...bytes))}`;
}

export function whenLoginIsNeeded(handler) {
  onRefused = handler;
}

/** Gives the response of a call that succeeds. Empty parameters are left out. */
export async function request(method, path, { query = {}, body, signal } = {}) {
  // With this header, a 401 does not bring up the browser's own login box.
  const headers = { "X-Requested-With": "postino" };
  if (authorization) headers.Authorization = authorization;
  if (body) headers["Content-Type"] = "application/json";
  const options = { method, headers, signal, body: JSON.stringify(body), cache: "no-store" };
  const response = await fetch(`api/${path}${queryString(query)}`, options).catch(() => {
    throw new Problem(0, "The broker does not answer.");
  });
  if (response.ok) return response;
  if (response.status === 401) {
    authorization = null;
    onRefused();
  }
  const problem = await response.json().catch(() => ({}));
  throw new Problem(response.status, problem.error ?? `The answer was status ${response.status}.`);
}

export function queryString(query) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  return given.length > 0 ? `?${new URLSearchParams(given)}` : "";
}

export async function get(path, query, signal) {
  return read(await request("GET", path, { query, signal }));
}

/** A part of a list, and the length of the whole. */
export async function list(path, query, signal) {
  const response = await request("GET", path, { query, signal });
  return { rows: await response.json(), total: Number(response.headers.get("X-Total-Count")) };
}

export async function post(path, body) {
  return read(await request("POST", path, { body }));
}

export async function remove(path, target) {
  await request("DELETE", path, { query: { target } });
}

/** Gives the JSON lines of a stream, as many at a time as have come. */
export async function* lines(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const whole = (rest + chunk.value).split("\n");
    rest = whole.pop();
    yield whole.filter(Boolean);
  }
}

async function read(response) {
  return response.status === 204 ? null : parse(await response.text());
}

/** JavaScript cannot tell the double 1.0 from the int 1, so doubles are given their type's name. */
export function parse(text) {
  return JSON.parse(text, (_key, value, { source = String(value) } = {}) =>
    typeof value === "number" && /[.e]/i.test(source) ? { double: source } : value,
  );
}
