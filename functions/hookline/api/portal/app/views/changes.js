// The dialogs that change or remove an endpoint. One that costs events asks first.

import { useState } from "preact/hooks";
import { to } from "app/address";
import { count } from "app/format";
import { useLive } from "app/live";
import { paceOf } from "app/pace";
import { usePartner, useSession } from "app/session";
import { FormDialog } from "app/ui/dialog";
import { Field } from "app/ui/field";
import { html } from "app/ui/html";
import { Loaded } from "app/ui/loaded";
import { Notice, Types } from "app/ui/text";
import { chosenTypes, TypePicker, uncovered } from "app/views/type-picker";

export const UrlField = ({ current }) => html`
  <${Field} label="URL" name="url" type="url" required defaultValue=${current} placeholder="https://" hint="It must use https, and be reachable from the internet." />
`;

function usePatch(name, onClose) {
  const { api } = useSession();
  return (body) => api("PATCH", `/endpoints/${name}`, { body }).then(onClose);
}

export function ChangeUrl({ name, me, onClose }) {
  const patch = usePatch(name, onClose);
  return html`
    <${FormDialog} title="Change the URL of ${name}" verb="Save" submit=${(form) => patch({ url: form.get("url") })} onClose=${onClose}>
      <${UrlField} current=${me.webhook.url} />
      ${me.health.backlog > 0 && html`<p>The ${count(me.health.backlog, "pending event")} will go to the new URL. If it refuses our ping, the backlog waits.</p>`}
    <//>
  `;
}

export function ChangeTypes({ name, me, onClose }) {
  const { allowed_types } = usePartner();
  const patch = usePatch(name, onClose);
  const [fewer, setFewer] = useState(null);
  const current = me.webhook.event_types;

  async function submit(form) {
    const event_types = chosenTypes(form, allowed_types);
    if (uncovered(current, event_types).length) setFewer(event_types);
    else await patch({ event_types });
  }

  if (!fewer) {
    return html`
      <${FormDialog} key="choose" title="Choose event types for ${name}" verb="Save" submit=${submit} onClose=${onClose}>
        <${TypePicker} current=${current} />
      <//>
    `;
  }
  return html`
    <${FormDialog} key="confirm" title="Send fewer types to ${name}?" verb="Send only these" submit=${() => patch({ event_types: fewer })} onClose=${onClose}>
      <p><${Types} types=${fewer} /></p>
      <${Notice} tone="warn">From now on, events of any other type are not recorded for this endpoint, so you cannot fetch them later.<//>
      ${me.health.backlog > 0 && html`<p>The ${count(me.health.backlog, "pending event")} will still be sent.</p>`}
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
