// Buttons, and the work that one starts.

import { useEffect, useRef, useState } from "preact/hooks";
import { html } from "app/ui/html";
import { Icon } from "app/ui/icon";
import { Notice } from "app/ui/text";

/** A busy button is not `disabled`, which would drop the keyboard's focus. */
export const Button = ({ look, icon, busy, children, ...rest }) => html`
  <button type="button" class=${look} aria-disabled=${busy ? "true" : null} ...${rest}>
    ${busy ? html`<span class="spinner" />` : icon && html`<${Icon} name=${icon} />`}${children}
  </button>
`;

/** `run` starts `work` unless it is running already. */
export function useAction(work) {
  const [state, setState] = useState({});
  const running = useRef(false);

  async function run(...given) {
    if (running.current) return;
    running.current = true;
    setState({ busy: true });
    setState(await work(...given).then(() => ({}), (problem) => ({ problem })));
    running.current = false;
  }

  return { ...state, run };
}

/** Shows a failure beside the button that caused it. `doubt` is added if the request may have been carried out. */
export function Failure({ problem, doubt }) {
  const box = useRef(null);
  useEffect(() => void box.current?.scrollIntoView({ block: "nearest" }), [problem]);
  if (!problem) return null;
  return html`<div ref=${box}><${Notice} tone="bad" role="alert">${problem.message} ${problem.isUncertain && doubt}<//></div>`;
}

export function Copy({ text, what }) {
  const [result, setResult] = useState(null);

  async function copy() {
    setResult(await navigator.clipboard.writeText(text).then(() => "Copied", () => "Not allowed to copy"));
    setTimeout(setResult, 2000, null);
  }

  return html`
    <${Button} look="small" icon="copy" onClick=${copy} aria-live="polite">
      ${result ?? html`Copy<span class="unseen"> ${what}</span>`}
    <//>
  `;
}

/** Lets the user choose one of a few `options`, which are their own labels. */
export const Switch = ({ label, options, value, onChange }) => html`
  <div class="switch" role="group" aria-label=${label}>
    ${options.map((each) => html`<button type="button" aria-pressed=${each === value} onClick=${() => onChange(each)}>${each}</button>`)}
  </div>
`;
