// An endpoint's deliveries, newest first. Each page is fetched whole, so an update cannot leave a gap in it.

import { useEffect, useRef } from "preact/hooks";
import { to } from "app/address";
import { count, dateTime } from "app/format";
import { STATUSES } from "app/health";
import { useLive } from "app/live";
import { isDraining, paceOf } from "app/pace";
import { findDeliveries, pagesOf } from "app/search";
import { html } from "app/ui/html";
import { Icon } from "app/ui/icon";
import { Loaded } from "app/ui/loaded";
import { Badge, Empty, Time } from "app/ui/text";
import { Filters } from "app/views/filters";

export function Deliveries({ name, me, query }) {
  const results = useRef(null);
  const health = useRef(null);
  health.current = me.health;

  function load(get) {
    // While the keyboard is among the rows, new events must not push them off the page.
    const top = results.current.querySelector("ol:has(:focus-visible) a")?.dataset.sequence;
    return findDeliveries(get, name, query, top && Number(top) + 1);
  }

  // A link in the health above changes only this list, which on a phone is out of sight.
  useEffect(() => {
    if (query.status && !results.current.parentNode.querySelector(".filters:focus-within, ol:focus-within")) turnTo(results.current);
  }, [query.status]);

  const everyMs = ({ rows, requests }) =>
    requests * paceOf(isDraining(health.current) && rows.some(({ status }) => status === "pending"));
  const live = useLive(to.deliveries(name, query), load, everyMs);

  return html`
    <${Filters} name=${name} query=${query} />
    <section class="stack" ref=${results} tabindex="-1" aria-label="Deliveries">
      <${Loaded} live=${live}>
        ${(page) => html`<${Page} name=${name} query=${query} page=${page} onTurn=${() => turnTo(results.current)} />`}
      <//>
    </section>
  `;
}

/** Moves to the top of the list when another page is shown. */
function turnTo(results) {
  results.focus({ preventScroll: true });
  results.scrollIntoView();
}

function Page({ name, query, page: { rows, next }, onTurn }) {
  const pages = pagesOf(query);
  const at = (pages) => to.deliveries(name, { ...query, before: pages.join(",") });
  const isFiltered = Object.keys(query).some((each) => each !== "before");
  return html`
    <div class="card deliveries">
      ${rows.length ? html`<${Rows} name=${name} query=${query} rows=${rows} />` : html`<${Nothing} isFiltered=${isFiltered} next=${next} />`}
    </div>
    <div class="row apart">
      <div class="row">
        <span class="quiet" role="status">${count(rows.length, "event")}${pages.length > 0 && ` on page ${pages.length + 1}`}</span>
        ${isFiltered && html`<a href=${to.deliveries(name)} onClick=${onTurn}>Clear filters</a>`}
      </div>
      <nav class="row" aria-label="Pages">
        ${pages.length > 0 && html`<a class="button" href=${at(pages.slice(0, -1))} onClick=${onTurn}><${Icon} name="left" />Newer</a>`}
        ${next !== null && html`<a class="button" href=${at([...pages, next])} onClick=${onTurn}>Older<${Icon} name="right" /></a>`}
      </nav>
    </div>
  `;
}

function Nothing({ isFiltered, next }) {
  if (next !== null) {
    return html`<${Empty} title="No match so far"><p>We looked back as far as event ${next}. Choose Older to look further.</p><//>`;
  }
  if (isFiltered) return html`<${Empty} title="No event matches"><p>A resource and a type must match exactly.</p><//>`;
  return html`<${Empty} title="No events"><p>Events appear here as they are recorded, and stay until they expire.</p><//>`;
}

const Rows = ({ name, query, rows }) => html`
  <div class="columns" aria-hidden="true">
    <span>No.</span><span>Status</span><span>Event</span><span>Id</span><span>Recorded</span>
  </div>
  <ol>${rows.map((row) => html`<li key=${row.sequence}><${Row} name=${name} query=${query} row=${row} /></li>`)}</ol>
`;

function Row({ name, query, row }) {
  const note = noteOn(row);
  return html`
    <a href=${to.delivery(name, row.sequence, query)} data-sequence=${row.sequence}>
      <span class="sequence">${row.sequence}</span>
      <${Badge} ...${STATUSES[row.status]} />
      <span class="what"><strong>${row.type}</strong> ${row.resource && html`<span class="quiet">${row.resource}</span>`}</span>
      <code class="quiet">${row.id}</code>
      <${Time} at=${row.created_at} />
      ${note && html`<small>${note}</small>`}
    </a>
  `;
}

/** Explains a delivery's status, unless it was delivered at the first attempt or is waiting for its turn. */
function noteOn({ status, story, failed_requests, waits_behind, next_attempt_at }) {
  if (!failed_requests && (status === "delivered" || status === "pending")) return null;
  return next_attempt_at && !waits_behind ? `${story} Next attempt ${dateTime(next_attempt_at)}.` : story;
}
