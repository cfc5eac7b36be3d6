// What a page shows is in the address after the "#", so it survives a reload.
// The browser's history keeps every address, so values that were typed go in the tab's own state.

const TYPED = ["query", "where", "search"];

export function current() {
  const [, page, id, search] = location.hash.match(/^#\/([^/?]*)(?:\/([^?]*))?(?:\?(.*))?$/) ?? [];
  const params = { ...Object.fromEntries(new URLSearchParams(search)), ...history.state };
  return { page, id: id && new URLSearchParams(`id=${id}`).get("id"), params };
}

export function addressOf(path, params = {}) {
  const given = Object.entries(params).filter(([name, value]) => !TYPED.includes(name) && (value || value === 0));
  return `#/${path}${given.length ? `?${new URLSearchParams(given)}` : ""}`;
}

export const caseAddress = (id) => addressOf(`cases/${encodeURIComponent(id)}`);

const typed = (params) => Object.fromEntries(Object.entries(params).filter(([name]) => TYPED.includes(name)));

/** Open a page, as a link would, but with values that no address may hold. */
export function go(page, params) {
  history.pushState(typed(params), "", addressOf(page, params));
  dispatchEvent(new Event("popstate"));
}

/** Note the page's state without drawing the page again. */
export function remember(page, params) {
  if (current().page === page) history.replaceState(typed(params), "", addressOf(page, params));
}

export const packed = (object) => (Object.keys(object).length ? JSON.stringify(object) : "");

/** A count from an address, or 0 if it is none. */
export const countIn = (text) => (/^\d{1,9}$/.test(text) ? +text : 0);

/** An address may have been typed or cut short. */
export function unpacked(text) {
  try {
    return { ...JSON.parse(text) };
  } catch {
    return {};
  }
}
