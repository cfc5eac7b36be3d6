// Elements are built, and never parsed from a string, so the text of a case stays text.

const nodes = (children) =>
  children.flat(Infinity).filter((child) => child || child === 0);

function build(make, selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = make(tag);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (value === undefined || value === null) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (typeof value !== "boolean" || name.startsWith("aria-")) element.setAttribute(name, value);
    else element.toggleAttribute(name, value);
  }
  element.classList.add(...classes);
  element.append(...nodes(children));
  return element;
}

/** `h("a.quiet", {href, onclick, "--share": 0.5}, "text", ...)`. Empty children are left out. */
export const h = (...parts) => build((tag) => document.createElement(tag), ...parts);

export const svg = (...parts) =>
  build((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), ...parts);

/** Replace an element's children. The focus goes to the successor with the same `data-key`. */
export function fill(element, ...children) {
  const key = element.contains(document.activeElement) && document.activeElement.dataset.key;
  element.replaceChildren(...nodes(children));
  if (key) element.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus();
  return element;
}

/** A name such as "Sale_Price" may wrap after an underscore. */
export const wrappable = (text) => text.split(/(?<=_)/).map((piece, place) => [place > 0 && h("wbr"), piece]);

let count = 0;
export const newId = () => `part-${++count}`;

export function debounced(action, delay = 250) {
  let timer;
  const later = () => {
    clearTimeout(timer);
    timer = setTimeout(action, delay);
  };
  // Acts at once, in place of the call that is waiting.
  later.now = () => (clearTimeout(timer), action());
  return later;
}
