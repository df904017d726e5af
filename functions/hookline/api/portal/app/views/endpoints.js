// Every endpoint of the partner, and how each is doing.

import { to } from "app/address";
import { BRAND, fromNow, number } from "app/format";
import { useEndpoints } from "app/resources";
import { usePartner } from "app/session";
import { html } from "app/ui/html";
import { Icon } from "app/ui/icon";
import { Loaded, Refresh } from "app/ui/loaded";
import { Title } from "app/ui/page";
import { Badge, Facts, Types } from "app/ui/text";
import { hindrance } from "app/views/new-endpoint";

export function Endpoints() {
  const { access, max_endpoints } = usePartner();
  const live = useEndpoints();
  const note = access.can_manage ? hindrance(live.data ?? [], max_endpoints) : `To add or change endpoints, ask ${BRAND} for a managing link.`;
  return html`
    <${Title} text="Endpoints" detail="Where ${BRAND} sends your events. This page keeps itself up to date.">
      <${Refresh} live=${live} />
      ${!note && html`<a class="button primary" href=${to.newEndpoint()}><${Icon} name="plus" />Add endpoint</a>`}
    <//>
    <${Loaded} live=${live}>
      ${(rows) => html`<ul class="stack">${rows.map((row) => html`<${Summary} key=${row.name} row=${row} />`)}</ul>`}
    <//>
    ${note && html`<p class="quiet">${note}</p>`}
  `;
}

function Summary({ row }) {
  const { tone, label, headline } = row.verdict;
  const figures = [
    // To stay cheap, the list's count includes superseded events. The endpoint's own view leaves them out.
    ["Pending", row.backlog > 1 ? `Up to ${number(row.backlog)}` : number(row.backlog)],
    ["Given up", html`<span class=${row.dead && "alarming"}>${number(row.dead)}</span>`],
    ["Last success", row.last_success_at ? fromNow(row.last_success_at) : "Never"],
  ];
  return html`
    <li class="card padded summary">
      <div class="stack tight">
        <div class="row"><h2><a href=${to.deliveries(row.name)}>${row.name}</a></h2><${Badge} tone=${tone} label=${label} /></div>
        <code class="quiet">${row.url ?? "No URL"}</code>
        ${tone !== "good" && html`<p>${headline}.${tone === "bad" && row.last_error && ` Last error: ${row.last_error}.`}</p>`}
        <p class="quiet"><${Types} types=${row.event_types} /></p>
      </div>
      <${Facts} layout="figures" rows=${figures} />
      <${Icon} name="right" />
    </li>
  `;
}
