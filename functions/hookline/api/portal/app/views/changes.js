// The dialogs that change or remove an endpoint. One that costs events asks first.

import { useEffect, useState } from "preact/hooks";
import { to } from "app/address";
import { count } from "app/format";
import { hasStopped } from "app/health";
import { useLive } from "app/live";
import { paceOf } from "app/pace";
import { usePartner, useSession } from "app/session";
import { FormDialog } from "app/ui/dialog";
import { Field } from "app/ui/field";
import { html } from "app/ui/html";
import { Loaded } from "app/ui/loaded";
import { Notice } from "app/ui/text";
import { useUnsaved } from "app/unsaved";
import { chosenTypes, TypePicker, uncovered } from "app/views/type-picker";

export const UrlField = ({ current }) => html`
  <${Field} label="URL" name="url" type="url" required defaultValue=${current} placeholder="https://" hint="It must use https, and be reachable from the internet." />
`;

function usePatch(name, onClose) {
  const { api } = useSession();
  return (body) => api("PATCH", `/endpoints/${name}`, { body }).then(onClose);
}

export function ChangeUrl({ name, me, onClose }) {
  const [patch, { check }] = [usePatch(name, onClose), useUnsaved()];
  const submit = (form) => patch({ url: form.get("url") }).then(() => check(name));
  return html`
    <${FormDialog} title="Change the URL of ${name}" verb="Save" progress="Saving, and looking up the host…" submit=${submit} onClose=${onClose}>
      <${UrlField} current=${me.webhook.url} />
      ${!hasStopped(me.status) && html`<p>We check the new URL with a ping at once.</p>`}
      ${me.health.backlog > 0 && html`<p>The ${count(me.health.backlog, "pending event")} will go to the new URL. If it refuses our ping, the backlog waits.</p>`}
    <//>
  `;
}

/** The picker stays in place through the question and any error, so that no choice is lost. */
export function ChangeTypes({ name, me, onClose }) {
  const { allowed_types } = usePartner();
  const patch = usePatch(name, onClose);
  const [isAsking, setIsAsking] = useState(false);
  const current = me.webhook.event_types;

  async function submit(form) {
    const event_types = chosenTypes(form, allowed_types);
    if (uncovered(current, event_types).length && !isAsking) setIsAsking(true);
    else await patch({ event_types });
  }

  useEffect(() => void (isAsking && document.querySelector("dialog[open] [type=submit]").scrollIntoView({ block: "nearest" })), [isAsking]);

  const pending = me.health.backlog > 0 && ` The ${count(me.health.backlog, "pending event")} will still be sent.`;
  return html`
    <${FormDialog} title="Choose event types for ${name}" verb=${isAsking ? "Send only these" : "Save"} submit=${submit} onClose=${onClose}>
      <div onInput=${() => setIsAsking(false)}><${TypePicker} current=${current} /></div>
      <div role="status">
        ${isAsking && html`<${Notice} tone="warn">From now on, events of any other type are not recorded for this endpoint, so you cannot fetch them later.${pending}<//>`}
      </div>
    <//>
  `;
}

export function Remove({ name, onClose }) {
  const { api } = useSession();
  // The count is fetched for this question alone: the one on the page may be a minute old.
  const [asked] = useState(Date.now());
  const live = useLive(`removing ${asked}`, (get) => get("/me", { endpoint: name }), () => paceOf(true));
  const backlog = live.data?.data.health.backlog;
  const verb = backlog ? `Remove and discard ${count(backlog, "event")}` : "Remove endpoint";
  const submit = () => api("DELETE", `/endpoints/${name}`).then(() => location.replace(to.endpoints()));
  return html`
    <${FormDialog} title="Remove ${name}?" verb=${verb} look="danger" isReady=${backlog !== undefined} submit=${submit} onClose=${onClose}>
      <${Loaded} live=${live}>
        ${() => html`
          <${Notice} tone=${backlog ? "bad" : "plain"} role="status">
            ${backlog ? `${count(backlog, "pending event")} will be discarded, and never sent.` : "No event is pending."}
          <//>
        `}
      <//>
      <p>Its secret and its history of deliveries go too. This cannot be undone.</p>
    <//>
  `;
}
