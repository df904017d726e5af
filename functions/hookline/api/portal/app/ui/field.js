// Labelled inputs.

import { useId } from "preact/hooks";
import { html } from "app/ui/html";

/** These attributes are for names and addresses, which a phone must not capitalise or correct. */
export const VERBATIM = { autocomplete: "off", autocapitalize: "none", spellcheck: false };

export function Field({ label, hint, ...input }) {
  const id = useId();
  return html`
    <div class="field">
      <label for=${id}>${label}</label>
      <input id=${id} aria-describedby=${hint && `${id}-hint`} ...${VERBATIM} ...${input} />
      ${hint && html`<small id="${id}-hint">${hint}</small>`}
    </div>
  `;
}

/** A radio button or a checkbox. */
export const Choice = ({ label, hint, ...input }) => html`
  <label class="choice"><input ...${input} /><span>${label}${hint && html`<small>${hint}</small>`}</span></label>
`;
