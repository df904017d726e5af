// One event: why it stands as it does, its body, and each attempt with the answer that was kept.

import { to } from "app/address";
import { dateTime, outcome, succeeded } from "app/format";
import { STATUSES } from "app/health";
import { useDelivery } from "app/resources";
import { Body } from "app/ui/code";
import { html } from "app/ui/html";
import { Icon } from "app/ui/icon";
import { Loaded, Refresh } from "app/ui/loaded";
import { Card, Title } from "app/ui/page";
import { Badge, Facts, Notice, Time } from "app/ui/text";

export function Delivery({ name, sequence }) {
  const live = useDelivery(name, sequence);
  const badge = live.data && html`<${Badge} ...${STATUSES[live.data.status]} />`;
  return html`
    <${Title} text="Event ${sequence}" badge=${badge} back=${[to.deliveries(name), `Deliveries to ${name}`]}>
      <${Refresh} live=${live} />
    <//>
    <${Loaded} live=${live}>
      ${(event) => html`
        <${Notice} tone=${STATUSES[event.status].tone}>${event.ended ?? whyPending(event)}<//>
        <div class="halves">
          <div class="stack">
            <${Card} title="Details"><${Facts} rows=${factsOf(name, event)} /><//>
            <${Card} title="Attempts"><${Attempts} log=${event.attempt_log} /><//>
          </div>
          <${Card} title="Body">
            ${event.body === null ? html`<p class="quiet">${event.status === "cancelled" && !event.attempts ? "It was cancelled before it was sent, so its body is not shown." : "The body has been erased."}</p>` : html`<${Body} text=${event.body} />`}
          <//>
        </div>
      `}
    <//>
  `;
}

function whyPending({ last_error, next_attempt_at }) {
  const past = last_error ? `The last attempt failed with ${last_error}.` : "It has not been sent yet.";
  return `${past} ${next_attempt_at ? `The next is due ${dateTime(next_attempt_at)}.` : "The endpoint's health says what it waits for."}`;
}

function factsOf(name, event) {
  const other = (sequence) => sequence && html`<a href=${to.delivery(name, sequence)}>Event ${sequence}</a>`;
  const alike = (field) => event[field] && html`<a href=${to.deliveries(name, { [field]: event[field] })}><code>${event[field]}</code></a>`;
  return [
    ["Type", alike("type")],
    ["Resource", alike("resource")],
    ["Id", html`<code>${event.id}</code>`],
    ["Occurred", html`<${Time} at=${event.occurred_at} />`],
    ["Recorded", html`<${Time} at=${event.created_at} />`],
    ["Superseded by", other(event.superseded_by)],
    ["Redelivered as", other(event.redelivered_as)],
    ["Redelivery of", other(event.redelivery_of)],
  ];
}

function Attempts({ log }) {
  if (!log.length) return html`<p class="quiet">No request has been made for this event.</p>`;
  return html`<ol class="stack">${log.map((attempt, at) => html`<${Attempt} key=${at} number=${at + 1} ...${attempt} />`).reverse()}</ol>`;
}

function Attempt({ number, ...attempt }) {
  const tone = succeeded(attempt) ? "good" : "bad";
  return html`
    <li class="attempt ${tone}">
      <${Icon} name=${tone} />
      <div class="stack tight">
        <div>
          <strong>${outcome(attempt)}</strong>
          <small>Attempt ${number} · <${Time} at=${attempt.at} /> · ${attempt.host}</small>
        </div>
        ${attempt.response && html`<pre class="answer wraps" tabindex="0" role="group" aria-label="Answer to attempt ${number}">${attempt.response}</pre>`}
      </div>
    </li>
  `;
}
