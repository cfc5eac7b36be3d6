// Calls to the server. Paths are relative, so the app may be mounted anywhere.

const STORED = `cbr token ${location.pathname}`;

export const token = {
  get: () => localStorage.getItem(STORED),
  set: (value) => localStorage.setItem(STORED, value),
  clear: () => localStorage.removeItem(STORED),
};

export class Problem extends Error {
  constructor(message, code) {
    super(message);
    this.code = code;
  }
}

// A long id would lose its last digits as a number.
const exact = (_, value, context) =>
  Number.isInteger(value) && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source)
    ? context.source
    : value;

async function respond(method, path, { body, params, headers, signal } = {}) {
  const given = Object.entries(params ?? {}).filter(([, value]) => (value ?? "") !== "");
  const response = await fetch(given.length ? `${path}?${new URLSearchParams(given)}` : path, {
    method,
    signal,
    headers: { Authorization: `Bearer ${token.get()}`, ...headers },
    body: JSON.stringify(body),
  }).catch(() => {
    signal?.throwIfAborted();
    throw new Problem("The server does not answer. Check that it is still running.", "unanswered");
  });
  if (response.ok) return response;
  if (response.status === 401 && path !== "sign-in") dispatchEvent(new Event("refused"));
  const { detail, code } = await response.json().catch(() => ({}));
  throw new Problem(detail ?? `The server answered with the error ${response.status}.`, code);
}

export async function call(method, path, options) {
  return JSON.parse(await (await respond(method, path, options)).text(), exact);
}

export const get = (path, params, signal) => call("GET", path, { params, signal });
export const post = (path, body, signal) => call("POST", path, { body, signal });
export const about = (route, id) => `${route}/${encodeURIComponent(id)}`;

/** Tell the frame, which shows the number of cases. */
export async function change(method, path, options) {
  const reply = await call(method, path, options);
  dispatchEvent(new Event("changed"));
  return reply;
}

/** With a `selection`, which may hold typed values and so is sent as a body. */
export async function download(path, name, selection) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await (await respond(selection ? "POST" : "GET", path, { body: selection })).blob());
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
