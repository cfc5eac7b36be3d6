// What was typed and not yet saved. It outlasts a redraw, and a visit to another page.

const forms = new Map();

/** The draft of the form with that name: by field, what it holds. */
export function draftOf(name) {
  if (!forms.has(name)) forms.set(name, new Map());
  return forms.get(name);
}

export const unsaved = () => [...forms].filter(([, draft]) => draft.size).map(([name]) => name);
export const dropDrafts = () => forms.clear();

addEventListener("beforeunload", (event) => unsaved().length && event.preventDefault());
