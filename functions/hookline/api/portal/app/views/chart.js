// An endpoint's last 30 days as bars, with the same figures in a table for those who cannot see them.

import { count, day, duration, number } from "app/format";
import { useStats } from "app/resources";
import { html } from "app/ui/html";

const HEIGHT = 100;
const KINDS = [
  { tone: "good", label: "Delivered", of: (row) => row.delivered },
  { tone: "plain", label: "Superseded or cancelled", of: (row) => row.superseded + row.cancelled },
  { tone: "warn", label: "Pending", of: (row) => row.pending },
  { tone: "bad", label: "Given up", of: (row) => row.dead },
];

export function Chart({ name }) {
  const { data: stats, problem } = useStats(name);
  const content = stats ? html`<${Days} ...${stats} />` : html`<p class="quiet">${problem ? "The last 30 days could not be loaded." : "Loading the last 30 days…"}</p>`;
  return html`<div class="chart stack tight">${content}</div>`;
}

function Days({ data: rows, total, warnings }) {
  if (!total.recorded) return html`<p class="quiet">No event was recorded in the last 30 days.</p>`;
  const most = Math.max(...rows.map((row) => row.recorded));
  const speed = total.delivered ? `, 95% of them within ${duration(total.latency_p95_ms)}` : "";
  const summary = `Last 30 days: ${count(total.recorded, "event")}, ${number(total.delivered)} delivered${speed}`;
  return html`
    <div class="row apart">
      <span>${summary}</span>
      <span class="row legend" aria-hidden="true">${KINDS.filter(({ of }) => of(total)).map(({ tone, label }) => html`<span class=${tone}>${label}</span>`)}</span>
    </div>
    <svg viewBox="0 0 ${rows.length} ${HEIGHT}" preserveAspectRatio="none" role="img" aria-label="Events by day, at most ${number(most)}. The table below has the figures.">
      ${rows.map((row, at) => html`<g key=${row.date}><title>${day(row.date)}: ${count(row.recorded, "event")}</title>${bars(row, at, most)}</g>`)}
    </svg>
    <div class="row apart quiet" aria-hidden="true"><span>${day(rows[0].date)}</span><span>${day(rows.at(-1).date)}</span></div>
    ${warnings.map((warning) => html`<small>Note: ${warning}.</small>`)}
    <details>
      <summary>Figures by day</summary>
      <${Table} rows=${rows.filter((row) => row.recorded).reverse()} />
    </details>
  `;
}

/** A count that is not zero is never too thin to see. */
function bars(row, at, most) {
  let top = HEIGHT;
  return KINDS.filter(({ of }) => of(row)).map(({ tone, of }) => {
    const height = Math.max((0.88 * HEIGHT * of(row)) / most, 4);
    return html`<rect class=${tone} x=${at + 0.12} y=${(top -= height)} width="0.76" height=${height} />`;
  });
}

const Table = ({ rows }) => html`
  <table>
    <caption class="quiet">Events by the day of their recording, in UTC. Days with none are left out.</caption>
    <thead><tr><th scope="col">Day</th>${KINDS.map(({ label }) => html`<th scope="col">${label}</th>`)}</tr></thead>
    <tbody>${rows.map((row) => html`<tr><th scope="row">${day(row.date)}</th>${KINDS.map(({ of }) => html`<td>${number(of(row))}</td>`)}</tr>`)}</tbody>
  </table>
`;
