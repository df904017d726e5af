// What the views of one signed-in partner share.

import { createContext } from "preact";
import { useContext, useLayoutEffect, useMemo, useState } from "preact/hooks";
import { call } from "app/api";

export const Session = createContext();
export const useSession = () => useContext(Session);

/** The partner's name, access and limits: `GET /me` for the main endpoint. */
export const Partner = createContext();
export const usePartner = () => useContext(Partner);

/** Explains why the API answered 401. A key that has worked before cannot have been mistyped. */
export function refusalOf(credential, problem, { hasWorked }) {
  if (credential.kind === "link") return { kind: "link", reason: problem.message };
  return { kind: hasWorked ? "replaced" : "unknown" };
}

/** `refresh()` makes every view ask again, and returns the new value of `refreshes`. */
export function useNewSession(credential, signOut) {
  const [refreshes, setRefreshes] = useState(0);
  const lasting = useMemo(() => open(credential, signOut, setRefreshes), []);
  useLayoutEffect(() => lasting.close, []);
  return { ...lasting, refreshes };
}

function open(credential, signOut, setRefreshes) {
  const kept = new Map();
  let isOpen = true;
  let refreshes = 0;

  async function api(method, path, options) {
    try {
      return await call(credential.token, method, path, options);
    } catch (problem) {
      // A late refusal must not sign out whoever has signed in since.
      if (problem.status === 401 && isOpen) signOut(refusalOf(credential, problem, { hasWorked: true }));
      throw problem;
    } finally {
      if (method !== "GET") kept.clear();
    }
  }

  function refresh() {
    setRefreshes((refreshes += 1));
    return refreshes;
  }

  return { api, kept, refresh, close: () => (isOpen = false) };
}
