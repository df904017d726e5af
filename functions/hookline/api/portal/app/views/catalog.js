// The event types that the partner may have, each with its example and schema.

import { useState } from "preact/hooks";
import { to } from "app/address";
import { BRAND } from "app/format";
import { useCatalog } from "app/resources";
import { Json } from "app/ui/code";
import { html } from "app/ui/html";
import { Loaded } from "app/ui/loaded";
import { Card, Title } from "app/ui/page";
import { Empty } from "app/ui/text";
import { Example } from "app/views/example";
import { FindAType, matches } from "app/views/type-picker";

export function Catalog({ query }) {
  const live = useCatalog();
  return html`
    <${Title} text="Event types" detail="What ${BRAND} can send you." />
    <${Loaded} live=${live}>
      ${(entries) =>
        entries.length
          ? html`<${Browser} entries=${entries} endpoint=${query.endpoint} chosen=${entries.find(({ type }) => type === query.type) ?? entries[0]} />`
          : html`<div class="card"><${Empty} title="No event types are listed"><p>${BRAND} can tell you which there are.</p><//></div>`}
    <//>
  `;
}

function Browser({ entries, chosen, endpoint }) {
  const [text, setText] = useState("");
  const found = entries.filter((entry) => matches(entry, text));
  const link = ({ type }) => html`
    <a key=${type} href=${to.eventTypes({ type, endpoint })} aria-current=${type === chosen.type ? "page" : null}><code>${type}</code></a>
  `;
  return html`
    <div class="catalog">
      <div class="stack tight">
        <${FindAType} onText=${setText} />
        <nav aria-label="Types">${found.length ? found.map(link) : html`<p class="quiet">No type matches.</p>`}</nav>
      </div>
      <${Card} title=${chosen.type}>
        <p class="description">${chosen.description}</p>
        ${chosen.example_json && html`<${Example} key="${endpoint} ${chosen.type}" type=${chosen.type} endpoint=${endpoint ?? "main"} />`}
        ${chosen.schema && html`<${Json} name="JSON Schema of the data" text=${chosen.schema_json} />`}
      <//>
    </div>
  `;
}
