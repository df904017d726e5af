// A type's example as one endpoint would get it, and a button that sends it.

import { useState } from "preact/hooks";
import { go, to } from "app/address";
import { BRAND, clockTime, outcome, sentence } from "app/format";
import { hasStopped } from "app/health";
import { useEndpoints, useExample } from "app/resources";
import { usePartner, useSession } from "app/session";
import { Button, Failure, useAction } from "app/ui/button";
import { Body, Code } from "app/ui/code";
import { html } from "app/ui/html";
import { Loaded } from "app/ui/loaded";
import { Notice } from "app/ui/text";
import { uncovered } from "app/views/type-picker";

export function Example({ type, endpoint }) {
  const [{ api }, { access }] = [useSession(), usePartner()];
  const [rows, live] = [useEndpoints().data ?? [], useExample(endpoint, type)];
  const [sent, setSent] = useState(null);
  const { run, busy, problem } = useAction(async () => {
    setSent(null);
    setSent((await api("POST", "/examples", { query: { endpoint }, body: { type } })).data);
  });
  const row = rows.find(({ name }) => name === endpoint);
  const hindrance = !access.can_manage
    ? `To have this example sent, ask ${BRAND} for a managing link.`
    : hasStopped(row?.status) && "Nothing is sent to this endpoint while it is on hold or disconnected.";
  return html`
    <div class="row apart">
      <label class="row">
        Example for
        <select onChange=${({ target }) => go(to.eventTypes({ type, endpoint: target.value }))}>
          ${(rows.length ? rows : [{ name: endpoint }]).map(({ name }) => html`<option selected=${name === endpoint}>${name}</option>`)}
        </select>
      </label>
      ${!hindrance && html`<${Button} look="primary" icon="send" busy=${busy} onClick=${run}>Send this example<//>`}
    </div>
    ${hindrance && html`<p class="quiet">${hindrance}</p>`}
    ${row && uncovered([type], row.event_types).length > 0 && html`<p class="quiet">This endpoint has not chosen this type, so it gets no real events of it.</p>`}
    <div class="stack tight" role="status">${sent && html`<${Answer} ...${sent} />`}</div>
    <${Failure} problem=${problem} doubt="The example may still be sent." />
    <${Loaded} live=${live}>${(request) => html`<${Request} ...${request} />`}<//>
  `;
}

const Request = ({ url, headers, body, signed_with }) => html`
  <${Code} name="Request" text=${[`POST ${url}`, ...Object.entries(headers).map((each) => each.join(": "))].join("\n")} wraps />
  <${Body} text=${body} />
  <small>
    The signature above is made with <code>${signed_with}</code>, and the one that we send with your own secret. A real event has a
    sequence above 0, and nothing that marks it as an example.
  </small>
`;

function Answer({ ok, attempt, advice }) {
  if (!attempt) return html`<${Notice} tone="warn">The example is still waiting for its turn, and will be sent.<//>`;
  return html`
    <${Notice} tone=${ok ? "good" : "bad"}>
      ${sentence(`The example at ${clockTime(attempt.at)} ${ok ? "was accepted" : "failed"}: ${outcome(attempt)}`)} ${advice}
    <//>
    ${attempt.response && html`<${Code} name="Answer" text=${attempt.response} wraps />`}
  `;
}
