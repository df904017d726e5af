// An endpoint's signing secret: showing a new one, and rolling it.

import { useEffect, useState } from "preact/hooks";
import { dateTime } from "app/format";
import { useSession } from "app/session";
import { Button } from "app/ui/button";
import { Code } from "app/ui/code";
import { Dialog, FormDialog } from "app/ui/dialog";
import { Choice } from "app/ui/field";
import { html } from "app/ui/html";
import { Notice } from "app/ui/text";
import { useUnsaved } from "app/unsaved";

function overlapOf({ signs_from, old_secret_until }) {
  if (signs_from) return `The new secret signs from ${dateTime(signs_from)}. Accept both secrets until then.`;
  return old_secret_until && `Both secrets sign until ${dateTime(old_secret_until)}. Switch to the new one before then.`;
}

export function Overlap({ webhook }) {
  const text = overlapOf(webhook);
  return text && html`<${Notice} tone="warn">${text}<//>`;
}

export function NewSecret({ made, onSaved }) {
  // The button that led here may be gone, and the focus must not be left nowhere.
  useEffect(() => () => setTimeout(() => document.activeElement === document.body && document.querySelector("h1")?.focus()), []);
  return html`
    <${Dialog} title=${made.isNew ? `${made.name} is added` : `The new secret of ${made.name}`} isKept>
      <p>Copy the signing secret now. It is shown only this once.</p>
      <${Code} name="Signing secret" text=${made.secret} wraps />
      <${Overlap} webhook=${made} />
      ${made.isNew && html`<p>Next we check the URL with a ping, which this secret signs.</p>`}
      <div class="row end"><${Button} look="primary" onClick=${onSaved}>I have saved it<//></div>
    <//>
  `;
}

export function RollSecret({ name, me: { webhook }, onClose }) {
  const [{ api }, { show }] = [useSession(), useUnsaved()];
  const [hasLeaked, setHasLeaked] = useState(false);
  const body = hasLeaked ? { overlap_seconds: 0 } : undefined;

  async function submit() {
    const { data } = await api("POST", `/endpoints/${name}/rotate-secret`, { body });
    onClose();
    show(data);
  }

  const doubt = "The secret may have been rolled all the same: close this and look before you try again.";
  const when = (leaked) => ({ type: "radio", name: "when", checked: hasLeaked === leaked, onChange: () => setHasLeaked(leaked) });
  const meanwhile =
    webhook.dialect === "custom"
      ? "The new one signs from then. Your endpoint must accept both until then."
      : "Both sign until then, so you have that long to switch. A receiver that reads only one v1 of the signature fails meanwhile.";
  const warning = riskOfRolling(webhook, hasLeaked);
  return html`
    <${FormDialog} title="Roll the secret of ${name}?" verb="Roll secret" look=${hasLeaked ? "danger" : "primary"} submit=${submit} onClose=${onClose} doubt=${doubt}>
      <fieldset class="stack tight">
        <legend>You get a new secret. When should the current one stop signing?</legend>
        <${Choice} label="In 24 hours" hint=${meanwhile} ...${when(false)} />
        <${Choice} label="Now" hint="For a secret that has leaked. Any earlier one stops too." ...${when(true)} />
      </fieldset>
      <div role="status">${warning && html`<${Notice} tone="warn">${warning}<//>`}</div>
    <//>
  `;
}

function riskOfRolling({ dialect, old_secret_until }, hasLeaked) {
  if (hasLeaked) return "Until your endpoint has the new secret, its check will fail. Answer 503 meanwhile: an event that you refuse with a 4xx may be given up.";
  if (!old_secret_until) return null;
  if (dialect === "custom") return "The secret from your last roll has not begun to sign, and now never will.";
  return "The secret from before your last roll also signs until its own time is up. At most three secrets can sign at once.";
}
