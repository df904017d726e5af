// An endpoint's health in plain words, and what its partner can do about it.

import { BRAND, count, span } from "app/format";

const REMEDIES = [
  [/^HTTP 40[13]/, "Check that your endpoint verifies signatures with its current secret, and that no firewall turns us away."],
  [/^HTTP 40[45]/, "Check that the URL is right, and that it takes POST requests."],
  [/^HTTP 410/, "A 410 asks us to stop. Answer 2xx to have events again."],
  [/^HTTP 413/, "Let your server take larger requests."],
  [/^HTTP 429/, `If your endpoint takes only so many requests a second, tell ${BRAND} the number.`],
  [/^HTTP 408|^timeout/, "Answer as soon as you have stored the event, and do the work afterwards."],
  [/^HTTP 3/, "We follow no redirects, so the URL must be the final one."],
  [/^HTTP 4/, "Find out why your endpoint refuses them. For a fault of your own answer 5xx, and we try again."],
  [/^HTTP 5/, "Look for the error in your server's logs."],
  [/^DNS error/, "Check the host name in the URL, and its DNS records."],
  [/^TLS error/, "Check your endpoint's certificate and TLS settings."],
  [/^blocked address/, "The URL must use https, and its host's DNS records must name public addresses only."],
  [/^connection error/, "Check that your server is running, and can be reached from the internet."],
];

const remedyFor = (error) => REMEDIES.find(([pattern]) => pattern.test(error))?.[1];

const STATES = {
  ok: () => ({ tone: "good", label: "Healthy", headline: "Events are being delivered" }),
  untried: () => ({
    tone: "plain",
    label: "Nothing delivered yet",
    headline: "No request to this endpoint has succeeded yet",
    advice: ["Send a test ping to check your endpoint and its signature check."],
  }),
  lossy: ({ dead }) => ({
    tone: "warn",
    label: "Missed events",
    headline: `Working now, but ${count(dead, "event")} never arrived`,
  }),
  behind: ({ oldest_pending_seconds }) => ({
    tone: "warn",
    label: "Behind",
    headline: `The oldest pending event has waited ${span(oldest_pending_seconds)}`,
    advice: [`The sooner your endpoint answers, the sooner it catches up. ${BRAND} can also send several events at once.`],
  }),
  failing: ({ last_error, backlog }) => ({
    tone: "bad",
    label: "Failing",
    headline: "The last attempt failed",
    advice: [remedyFor(last_error), backlog > 0 && "We try again by ourselves. A test ping does not bring that forward."],
  }),
  refusing: ({ last_error }) => ({
    tone: "bad",
    label: "Refusing events",
    headline: "Your endpoint refuses events, and each one is given up",
    advice: [remedyFor(last_error)],
  }),
  paused: ({ last_error }) => ({
    tone: "bad",
    label: "Paused",
    headline: "Sending is paused until your endpoint answers a ping",
    advice: [remedyFor(last_error), "Then send a test ping: if it is answered with 2xx, sending resumes at once."],
  }),
  held: () => ({
    tone: "warn",
    label: "On hold",
    headline: `${BRAND} has put this endpoint on hold`,
    advice: [`Ask ${BRAND} to resume it. Until then nothing is sent, not even a test ping.`],
  }),
  disconnected: () => ({
    tone: "plain",
    label: "Disconnected",
    headline: "This endpoint is disconnected",
    advice: [`Ask ${BRAND} to connect it again. Until then nothing is sent, not even a test ping.`],
  }),
};

/** Describes a row of `GET /endpoints`, or the `health` of `GET /me`. Green means that it works and lost nothing. */
export function diagnose(facts) {
  const { advice = [], ...words } = STATES[stateOf(facts)](facts);
  return { ...words, advice: advice.filter(Boolean).join(" ") };
}

function stateOf({ health, dead, last_success_at }) {
  if (health !== "ok") return health;
  if (!last_success_at) return "untried";
  return dead ? "lossy" : "ok";
}

/** Returns whether the endpoint is held or disconnected, so that nothing is sent, not even a ping. */
export const hasStopped = (status) => status === "held" || status === "disconnected";

export const STATUSES = {
  pending: { tone: "warn", label: "Pending" },
  delivered: { tone: "good", label: "Delivered" },
  dead: { tone: "bad", label: "Given up" },
  superseded: { tone: "plain", label: "Superseded" },
  cancelled: { tone: "plain", label: "Cancelled" },
};
