// A modal form. The browser keeps the focus inside it, and gives it back afterwards.

import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { Button, Failure, useAction } from "app/ui/button";
import { html } from "app/ui/html";

const DOUBT = "The change may have been made all the same: close this and look before you try again.";

/** With `isKept`, only its own buttons close it. */
export function Dialog({ title, onClose, isKept, children }) {
  const [box, id] = [useRef(null), useId()];
  useLayoutEffect(() => {
    const dialog = box.current;
    dialog.showModal();
    return () => dialog.close();
  }, []);
  // A phone's Back closes a dialog without any key, and cannot always be refused.
  const onCancel = () => (isKept ? setTimeout(() => box.current?.open === false && box.current.showModal()) : onClose());
  const onKeyDown = (event) => isKept && event.key === "Escape" && event.preventDefault();
  return html`
    <dialog ref=${box} aria-labelledby=${id} onCancel=${onCancel} onKeyDown=${onKeyDown}>
      <div class="stack"><h2 id=${id}>${title}</h2>${children}</div>
    </dialog>
  `;
}

/** `submit` gets the form's data. Until it succeeds, the form stays as it was filled in. */
export function FormDialog({ title, verb, look = "primary", submit, onClose, doubt = DOUBT, isReady = true, progress, children }) {
  const { run, busy, problem } = useAction(submit);

  function onSubmit(event) {
    event.preventDefault();
    run(new FormData(event.target));
  }

  return html`
    <${Dialog} title=${title} onClose=${onClose} isKept=${busy}>
      <form class="stack" onSubmit=${onSubmit}>
        ${children}
        <${Failure} problem=${problem} doubt=${doubt} />
        <div class="row end">
          <${Button} onClick=${() => busy || onClose()}>Cancel<//>
          ${isReady && html`<${Button} type="submit" look=${look} busy=${busy}>${verb}<//>`}
        </div>
        <p class="quiet" role="status">${busy && progress}</p>
      </form>
    <//>
  `;
}
