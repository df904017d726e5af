// The views' addresses, such as #/endpoints/main/deliveries/41. They live in the fragment, which no server sees.

import { useLayoutEffect, useState } from "preact/hooks";

/** Returns a query such as `?a=1&b=2`, without the empty values. */
export function queryText(values) {
  const given = Object.entries(values).filter(([, value]) => (value ?? "") !== "");
  return given.length ? `?${given.map(([name, value]) => `${name}=${encodeURIComponent(value)}`).join("&")}` : "";
}

export const to = {
  endpoints: () => "#/",
  newEndpoint: () => "#/new-endpoint",
  eventTypes: (query = {}) => `#/event-types${queryText(query)}`,
  deliveries: (endpoint, query = {}) => `#/endpoints/${endpoint}${queryText(query)}`,
  delivery: (endpoint, sequence, query = {}) => `#/endpoints/${endpoint}/deliveries/${sequence}${queryText(query)}`,
  verifying: (endpoint) => `#/endpoints/${endpoint}/verifying`,
  settings: (endpoint) => `#/endpoints/${endpoint}/settings`,
};

export function go(address) {
  location.hash = address;
}

function read() {
  const [, path, query] = /^#?([^?]*)\??(.*)/.exec(location.hash);
  return { path: path || "/", query: Object.fromEntries(new URLSearchParams(query)) };
}

export function useAddress() {
  const [, setHash] = useState();
  // A plain effect would wait for the next frame, and miss a change of address before it.
  useLayoutEffect(() => addEventListener("popstate", () => setHash(location.hash)), []);
  return read();
}
