// How often a view asks again. Every partner's portal and programs share one allowance of requests.

const IN_MOTION_MS = 5_000;
const AT_REST_MS = 20_000;
const UNATTENDED_MS = 60_000;
const UNATTENDED_AFTER_MS = 300_000;
const LONGEST_BACK_OFF_MS = 120_000;

export const paceOf = (inMotion) => (inMotion ? IN_MOTION_MS : AT_REST_MS);

/** Whether an endpoint's events are leaving now. One that waits for a retry or a ping changes slowly. */
export const isDraining = ({ health, backlog }) => backlog > 0 && ["ok", "behind"].includes(health);

export function afterSuccess(usualMs, idleMs) {
  return Math.max(usualMs, idleMs > UNATTENDED_AFTER_MS ? UNATTENDED_MS : 0);
}

/** Returns the wait after a failure: 10, 20, 40 seconds and so on. A refusal, such as a 404, would only recur. */
export function afterFailure(problem, failuresInARow) {
  if (!problem.isPassing) return Infinity;
  return Math.max(Math.min(IN_MOTION_MS * 2 ** failuresInARow, LONGEST_BACK_OFF_MS), problem.retryAfterMs);
}

/** Lengthens a wait by up to a fifth, so that pages which failed together do not come back together. */
export const spread = (waitMs, random) => waitMs * (1 + random / 5);
