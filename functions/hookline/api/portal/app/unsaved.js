// A new secret that its partner has yet to save. It outlives every view, a reload and the end of the link.

import { createContext } from "preact";
import { useContext, useEffect, useState } from "preact/hooks";
import { IS_FRAMED, keep, kept } from "app/storage";

export const Unsaved = createContext();
export const useUnsaved = () => useContext(Unsaved);

/** `toCheck` names an endpoint that is to be pinged as soon as it is shown, and its secret has been saved. */
export function useNewUnsaved() {
  const [, redraw] = useState();
  const [toCheck, check] = useState(null);
  const secret = kept("secret");

  function show(made) {
    keep("secret", made);
    redraw({});
  }

  function saved() {
    check(secret.isNew ? secret.name : null);
    show(null);
  }

  useEffect(() => {
    if (!(secret && IS_FRAMED)) return;
    const ask = (event) => event.preventDefault(); // A frame's memory would not survive, so the browser asks first.
    addEventListener("beforeunload", ask);
    return () => removeEventListener("beforeunload", ask);
  }, [Boolean(secret)]);

  return { secret, show, saved, toCheck, check };
}
