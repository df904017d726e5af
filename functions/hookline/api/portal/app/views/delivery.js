// One event: why it stands as it does, its body, and each attempt with the answer that was kept.

import { to } from "app/address";
import { outcome, succeeded } from "app/format";
import { STATUSES } from "app/health";
import { useDelivery } from "app/resources";
import { Body } from "app/ui/code";
import { html } from "app/ui/html";
import { Icon } from "app/ui/icon";
import { Loaded, Refresh } from "app/ui/loaded";
import { Card, Title } from "app/ui/page";
import { Badge, Facts, Notice, Time } from "app/ui/text";

export function Delivery({ name, sequence, query }) {
  const live = useDelivery(name, sequence);
  const badge = live.data && html`<${Badge} ...${STATUSES[live.data.status]} />`;
  return html`
    <${Title} text="Event ${sequence}" badge=${badge} back=${[to.deliveries(name, query), `Deliveries to ${name}`]}>
      <${Refresh} live=${live} />
    <//>
    <${Loaded} live=${live}>
      ${(event) => html`
        <${Notice} tone=${STATUSES[event.status].tone}>${event.story}<//>
        <div class="halves">
          <div class="stack">
            <${Card} title="Details"><${Facts} rows=${factsOf(name, query, event)} /><//>
            <${Card} title="Requests"><${Requests} requests=${event.requests} /><//>
          </div>
          <${Card} title="Body">
            ${event.body === null ? html`<p class="quiet">${event.status === "cancelled" ? "The body of this cancelled event is not shown." : "The body has been erased."}</p>` : html`<${Body} text=${event.body} />`}
          <//>
        </div>
      `}
    <//>
  `;
}

function factsOf(name, query, event) {
  const other = (sequence) => sequence && html`<a href=${to.delivery(name, sequence, query)}>Event ${sequence}</a>`;
  const alike = (filter, value) => value && html`<a href=${to.deliveries(name, { [filter]: value })}><code>${value}</code></a>`;
  return [
    ["Type", alike("type", event.type)],
    ["Resource", alike("find", event.resource)],
    ["Id", html`<code>${event.id}</code>`],
    ["Occurred", html`<${Time} at=${event.occurred_at} />`],
    ["Recorded", html`<${Time} at=${event.created_at} />`],
    ["Waits behind", other(event.waits_behind)],
    ["Next attempt", !event.waits_behind && event.next_attempt_at && html`<${Time} at=${event.next_attempt_at} />`],
    ["Superseded by", other(event.superseded_by)],
    ["Redelivered as", other(event.redelivered_as)],
    ["Redelivery of", other(event.redelivery_of)],
  ];
}

function Requests({ requests }) {
  if (!requests.length) return html`<p class="quiet">No request for this event has been recorded.</p>`;
  return html`<ol class="stack">${requests.map((request, at) => html`<${Request} key=${at} ...${request} />`).reverse()}</ol>`;
}

function Request({ attempt, batch, ...request }) {
  const tone = succeeded(request) ? "good" : "bad";
  const company = batch && `Batch of ${batch.size}, events ${batch.first_sequence} to ${batch.last_sequence}`;
  return html`
    <li class="attempt ${tone}">
      <${Icon} name=${tone} />
      <div class="stack tight">
        <div>
          <strong>${outcome(request)}</strong>
          <small>${[attempt && `Attempt ${attempt}`, company].filter(Boolean).join(" · ")} · <${Time} at=${request.at} /> · ${request.host}</small>
        </div>
        ${request.response && html`<pre class="answer wraps" tabindex="0" role="group" aria-label="Answer to attempt ${attempt}">${request.response}</pre>`}
      </div>
    </li>
  `;
}
