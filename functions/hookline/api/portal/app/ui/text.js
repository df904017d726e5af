// Small ways of showing a value.

import { dateTime, fromNow } from "app/format";
import { html } from "app/ui/html";
import { Icon } from "app/ui/icon";

export const Badge = ({ tone, label }) => html`<span class="badge ${tone}"><${Icon} name=${tone} />${label}</span>`;

export const Time = ({ at }) => html`<time datetime=${at}>${dateTime(at)}</time>`;

/** Shows how far off a time is, and beneath that the exact time. */
export const Moment = ({ at }) => html`${fromNow(at)}<small><${Time} at=${at} /></small>`;

/** `rows` are pairs of a name and a value. One with no value is left out. */
export function Facts({ rows, layout = "facts" }) {
  const given = rows.filter(([, value]) => value || value === 0);
  return html`<dl class=${layout}>${given.map(([name, value]) => html`<div><dt>${name}</dt><dd>${value}</dd></div>`)}</dl>`;
}

export function Types({ types }) {
  if (types.includes("*")) return "All event types";
  if (!types.length) return "No event types";
  return html`<span class="chips">${types.map((type) => html`<code>${type}</code>`)}</span>`;
}

export const Notice = ({ tone, role, children }) => html`
  <div class="notice ${tone}" role=${role}><${Icon} name=${tone} /><div>${children}</div></div>
`;

export const Empty = ({ title, children }) => html`<div class="empty"><strong>${title}</strong>${children}</div>`;
