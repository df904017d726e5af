// Where the portal keeps things. In a frame that is its memory alone: a browser may deny a frame any storage, and what
// it does give is shared with whoever uses the framing site next.

export const IS_FRAMED = window.top !== window;

function json(storage) {
  return {
    get: (name) => JSON.parse(storage.getItem(`hookline-${name}`) ?? null),
    set: (name, value) => (value ? storage.setItem(`hookline-${name}`, JSON.stringify(value)) : storage.removeItem(`hookline-${name}`)),
  };
}

const tab = IS_FRAMED ? new Map() : json(sessionStorage);
const browser = IS_FRAMED ? new Map() : json(localStorage);

// Signing out begins a new *era* for the whole browser, so it reaches even a tab that is away on another site.
const era = () => browser.get("era") ?? null;

export const keep = (name, value) => tab.set(name, value && { value, era: era() });

export function kept(name) {
  const found = tab.get(name);
  if (found && found.era !== era()) keep(name, null);
  return tab.get(name)?.value ?? null;
}

export const newId = () => crypto.getRandomValues(new Uint32Array(2)).reduce((id, part) => id + part.toString(36), "");

export const endEra = () => browser.set("era", newId());

/** Calls `then` whenever another tab may have ended the era. */
export function watchEra(then) {
  for (const type of ["storage", "pageshow"]) addEventListener(type, then);
}
