// Calls the partner's API. Whatever goes wrong becomes a `Problem` whose message can be shown as it is.

import { queryText } from "app/address";
import { sentence } from "app/format";

export const API_URL = location.origin + location.pathname.replace(/\/portal\/?$/, "");
export const GUIDE_URL = `${API_URL}/guide`;
const PATIENCE_MS = 35_000; // API Gateway gives up after 30 seconds.

export class Problem extends Error {
  /** `status` is 0 if there was no answer. */
  constructor(message, status = 0, retryAfterMs = 0) {
    super(message);
    Object.assign(this, { status, retryAfterMs });
  }

  /** Whether the request may have been carried out all the same. */
  get isUncertain() {
    return this.status === 0 || this.status >= 500;
  }

  /** Whether the same request may succeed later. */
  get isPassing() {
    return this.isUncertain || this.status === 429;
  }
}

export async function call(token, method, path, { query = {}, body, signal } = {}) {
  if (!/^[ -~]+$/.test(token)) throw new Problem("That is not a valid token.", 401); // No header could carry it.
  const deadline = AbortSignal.timeout(PATIENCE_MS);
  const request = {
    method,
    headers: { Authorization: `Bearer ${token}`, ...(body && { "Content-Type": "application/json" }) },
    body: body && JSON.stringify(body),
    signal: signal ? AbortSignal.any([signal, deadline]) : deadline,
  };
  const response = await fetch(API_URL + path + queryText(query), request).catch(() => {
    throw new Problem(deadline.aborted ? "The service did not answer in time." : "The service could not be reached.");
  });
  const answer = response.status === 204 ? {} : await response.json().catch(() => null);
  if (response.ok && answer) return answer;
  throw problemOf(response, answer?.error?.message);
}

/** `reason` is missing where a gateway or a proxy answered in the API's place. */
function problemOf({ ok, status, headers }, reason) {
  if (ok) return new Problem("The service's answer could not be read.");
  if (status >= 500) return new Problem(`The service has a problem of its own (HTTP ${status}).`, status);
  const fallback = status === 429 ? "The service is busy" : `The request was refused (HTTP ${status})`;
  return new Problem(sentence(inOurWords(reason ?? fallback)), status, Number(headers.get("Retry-After")) * 1000 || 0);
}

const FIELDS = { url: "URL", event_types: "Event types", name: "Name", before_sequence: "Page", sequence: "Sequence" };

/** The API begins some reasons with a field's name, which the page spells as its label. */
const inOurWords = (reason) => reason.replace(/^(\w+)(\.\d+)?(?=: )/, (whole, field) => FIELDS[field] ?? whole);
