// Who is signed in: `{token, kind}`, where the kind is "key" or "link". It is kept for as long as the tab is open.

import { useLayoutEffect, useState } from "preact/hooks";

const STORED_AS = "hookline-credential";
const otherTabs = new BroadcastChannel(STORED_AS);

const stored = () => JSON.parse(sessionStorage.getItem(STORED_AS));

/** Returns the credential in what was typed or pasted: an API key, or a whole sign-in link. */
export function readCredential(text) {
  const token = /#token=([^&\s]+)/.exec(text)?.[1];
  return token ? { token, kind: "link" } : { token: text.trim(), kind: "key" };
}

/** A link's token leaves the address at once, so that it is neither bookmarked nor passed on with it. */
function takeFromAddress() {
  const found = readCredential(location.hash);
  if (found.kind !== "link") return null;
  sessionStorage.setItem(STORED_AS, JSON.stringify(found));
  history.replaceState(null, "", "#/");
  return found;
}

export function useCredential() {
  const [state, setState] = useState(() => ({ credential: takeFromAddress() ?? stored() }));

  function signIn(credential) {
    sessionStorage.setItem(STORED_AS, JSON.stringify(credential));
    setState({ credential });
  }

  function forget(refusal) {
    sessionStorage.removeItem(STORED_AS);
    setState({ refusal });
  }

  /** `refusal` is the API's reason, if it was the API that ended the session. */
  function signOut(refusal) {
    otherTabs.postMessage({ ended: stored()?.token });
    forget(refusal);
  }

  useLayoutEffect(() => {
    addEventListener("popstate", () => takeFromAddress() && signIn(stored()));
    // A view that is opened in a new tab borrows the credential of an open one: a link's holder has none to type.
    let asking = !stored() && location.hash.startsWith("#/");
    if (asking) otherTabs.postMessage({ wanted: true });
    otherTabs.onmessage = ({ data: { wanted, offered, ended } }) => {
      if (wanted && stored()) otherTabs.postMessage({ offered: stored() });
      if (offered && asking && !stored()) signIn(offered);
      if (ended && ended === stored()?.token) forget();
      if (stored() || ended) asking = false;
    };
  }, []);

  return { ...state, signIn, signOut };
}
