// How an endpoint is doing, what holds it up, what was given up, and what to do.

import { to } from "app/address";
import { BRAND, count, number, outcome, span } from "app/format";
import { html } from "app/ui/html";
import { Icon } from "app/ui/icon";
import { Facts, Moment, Time } from "app/ui/text";

export function Health({ name, health, children }) {
  const { verdict, last_ping, last_error } = health;
  const blocking = health.blocking_event ? [health.blocking_event] : health.blocked_resources;
  const notes = [
    ["Waiting on", blocking.length > 0 && html`<${Blocking} name=${name} events=${blocking} total=${health.blocked_resource_count} />`],
    ["Last error", verdict.tone !== "good" && !health.state.includes(last_error) && last_error],
    ["Last ping", last_ping && html`${outcome(last_ping)} <span class="quiet">· <${Time} at=${last_ping.at} /></span>`],
    ["What to do", verdict.advice],
    ["Given up", health.dead > 0 && html`<${GivenUp} name=${name} dead=${health.dead} />`],
  ];
  return html`
    <section class="card health ${verdict.tone}" aria-label="Health">
      <div class="padded verdict">
        <${Icon} name=${verdict.tone} />
        <div class="stack">
          <div><h2>${verdict.headline}</h2><p class="quiet">${health.state}</p></div>
          <${Facts} rows=${notes} />
        </div>
      </div>
      <${Facts} layout="figures" rows=${figuresOf(name, health)} />
      ${children}
    </section>
  `;
}

function figuresOf(name, { backlog, oldest_pending_seconds, dead, last_success_at, next_attempt_at, next_ping_at }) {
  const moment = (at) => at && html`<${Moment} at=${at} />`;
  const pending = html`
    <a href=${to.deliveries(name, { status: "pending" })} aria-label="${number(backlog)} pending">${number(backlog)}</a>
    <small>The oldest for ${span(oldest_pending_seconds)}</small>
  `;
  return [
    ["Pending", backlog && pending],
    ["Given up", html`<span class=${dead && "alarming"}>${number(dead)}</span>`],
    ["Last success", moment(last_success_at) ?? "Never"],
    ["Next attempt", moment(next_attempt_at)],
    ["Next ping", moment(next_ping_at)],
  ];
}

const IN_VIEW = 5;

function Blocking({ name, events, total }) {
  const item = ({ sequence, type, resource }) => html`
    <li key=${sequence}>
      <a href=${to.delivery(name, sequence)}>Event ${sequence}</a>, <code>${type}</code>
      ${resource && html`${" about "}<code>${resource}</code>`}
    </li>
  `;
  const unlisted = total > events.length && html`<li><a href=${to.deliveries(name, { status: "pending" })}>All pending events</a></li>`;
  return html`
    <ul>${events.slice(0, IN_VIEW).map(item)}</ul>
    ${total > IN_VIEW &&
    html`<details><summary>${count(total - IN_VIEW, "more resource")}</summary><ul>${events.slice(IN_VIEW).map(item)}${unlisted}</ul></details>`}
  `;
}

const GivenUp = ({ name, dead }) => html`
  <a href=${to.deliveries(name, { status: "missed" })}>${count(dead, "event")}</a>
  ${" will not be sent again. You can fetch what you missed with "}<code>GET /events${name !== "main" && `?endpoint=${name}`}</code>, or ask ${BRAND} to redeliver it.
`;
