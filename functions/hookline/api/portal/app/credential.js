// Who is signed in: `{token, kind, id}`, where the kind is "key" or "link". It is kept for as long as the tab is open.
//
// The id is random, and stands in the address as `?s=…`. So a view that is opened in a new tab borrows the credential of
// the very tab that it came from, even while other tabs show other partners.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { endEra, IS_FRAMED, keep, kept, newId, watchEra } from "app/storage";

const idInAddress = () => new URLSearchParams(location.search).get("s");

/** Returns the credential in what was typed or pasted: an API key, or a whole sign-in link. */
export function readCredential(text) {
  const token = /#token=([^&\s]+)/.exec(text)?.[1];
  return { token: token ?? text.trim(), kind: token ? "link" : "key", id: newId() };
}

function adopt(credential, hash = location.hash) {
  keep("credential", credential);
  history.replaceState(history.state, "", `${IS_FRAMED ? "" : `?s=${credential.id}`}${hash}`);
  return credential;
}

/** A link's token leaves the address at once, so that it is neither bookmarked nor passed on with it. */
function takeFromAddress() {
  const found = readCredential(location.hash);
  return found.kind === "link" ? adopt(found, "#/") : null;
}

function takeFromStorage() {
  const found = kept("credential");
  return found && (idInAddress() ?? found.id) === found.id ? adopt(found) : null;
}

function lendAndBorrow(signIn) {
  const otherTabs = new BroadcastChannel("hookline-credential");
  let wanted = takeFromStorage() ? null : idInAddress();
  if (wanted) otherTabs.postMessage({ asked: wanted });
  otherTabs.onmessage = ({ data: { asked, offered } }) => {
    const own = kept("credential");
    if (asked && asked === own?.id) otherTabs.postMessage({ offered: own });
    if (offered && offered.id === wanted && wanted === idInAddress()) {
      wanted = null;
      signIn(offered);
    }
  };
}

export function useCredential() {
  const [state, setState] = useState(() => ({ credential: takeFromAddress() ?? takeFromStorage() }));
  const signedIn = useRef(null);
  signedIn.current = state.credential;
  const signIn = (credential) => setState({ credential: adopt(credential) });

  /** `refusal` is the API's reason, if it was the API that ended the session. Otherwise every tab is signed out. */
  function signOut(refusal) {
    keep("credential", null);
    if (!refusal) endEra();
    if (IS_FRAMED) parent.postMessage({ type: "hookline:link-ended" }, "*"); // Only an allowed site can be the parent.
    setState({ refusal });
  }

  useLayoutEffect(() => {
    addEventListener("popstate", () => {
      const credential = takeFromAddress();
      if (credential) setState({ credential });
      else if (signedIn.current && kept("credential")) adopt(signedIn.current); // An earlier entry may have another id.
    });
    if (IS_FRAMED) return;
    watchEra(() => setState((old) => (old.credential && old.credential.id !== kept("credential")?.id ? {} : { ...old })));
    lendAndBorrow(signIn);
  }, []);

  return { ...state, signIn, signOut };
}
