// Keeps an answer of the API up to date while its view is shown and the tab is visible.

import { useEffect, useState } from "preact/hooks";
import { afterFailure, afterSuccess, spread } from "app/pace";
import { useSession } from "app/session";

const MAX_KEPT = 40;

let lastTouchedMs = Date.now();
for (const type of ["pointerdown", "keydown", "focus"]) addEventListener(type, () => (lastTouchedMs = Date.now()));

/**
 * Returns `{data, askedAt, problem, isRefreshing}`; after a passing failure, `data` is still the last good answer.
 * `key` names what `load(get)` fetches, and `everyMs(data)` says how soon to fetch it again.
 */
export function useLive(key, load, everyMs = () => Infinity) {
  const { api, kept, refreshes } = useSession();
  const [latest, setLatest] = useState({});
  const known = (state) => (state.key === key ? state : { key, ...kept.get(key) });

  useEffect(() => {
    const stop = new AbortController();
    const get = (path, query) => api("GET", path, { query, signal: stop.signal });
    const show = ({ answer, problem }) => {
      if (answer) keep(kept, key, answer);
      const isGone = problem && !problem.isPassing;
      if (isGone) kept.delete(key);
      setLatest((state) => ({ ...(isGone ? { key } : known(state)), ...answer, problem, refreshes }));
    };
    watch(() => load(get), everyMs, stop.signal, show);
    return () => stop.abort();
  }, [key, refreshes]);

  const state = known(latest);
  return { ...state, isRefreshing: state.refreshes !== refreshes };
}

/** Makes one request at a time, so that an older answer never replaces a newer one. */
async function watch(load, everyMs, signal, show) {
  let failures = 0;
  while (!signal.aborted) {
    const askedAt = Date.now();
    const { answer, problem } = await load().then((data) => ({ answer: { data, askedAt } }), (problem) => ({ problem }));
    if (signal.aborted) return;
    show({ answer, problem });
    failures = problem ? failures + 1 : 0;
    const idleMs = Date.now() - lastTouchedMs;
    const waitMs = problem ? afterFailure(problem, failures) : afterSuccess(everyMs(answer.data), idleMs);
    if (waitMs === Infinity) return;
    await new Promise((wake) => setTimeout(wake, spread(waitMs, Math.random())));
    if (document.hidden) await new Promise((wake) => document.addEventListener("visibilitychange", wake, { signal }));
  }
}

/** The latest answers are kept so that Back shows a view at once, where it was left. */
function keep(kept, key, answer) {
  kept.delete(key);
  kept.set(key, answer);
  if (kept.size > MAX_KEPT) kept.delete(kept.keys().next().value);
}
