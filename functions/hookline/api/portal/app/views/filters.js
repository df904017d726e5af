// Narrows an endpoint's deliveries. Every choice goes into the address.

import { useLayoutEffect, useState } from "preact/hooks";
import { go, to } from "app/address";
import { STATUSES } from "app/health";
import { useCatalog } from "app/resources";
import { PERIODS } from "app/search";
import { Button } from "app/ui/button";
import { VERBATIM } from "app/ui/field";
import { html } from "app/ui/html";

const CHOICES = { ...STATUSES, missed: { label: "Given up, not sent again" } };

const fromQuery = ({ find = "", status = "", type = "", within = "" }) => ({ find, status, type, within });

const addressOf = (name, { find, status, type, within }) => to.deliveries(name, { status, type: type.trim(), within, find: find.trim() });

export function Filters({ name, query }) {
  const catalog = useCatalog().data ?? [];
  const [form, setForm] = useState(fromQuery(query));
  useLayoutEffect(() => setForm(fromQuery(query)), [JSON.stringify(query)]);

  const bound = (field) => ({ value: form[field], onInput: ({ target }) => setForm({ ...form, [field]: target.value }) });
  const atOnce = (field) => ({ ...bound(field), onChange: ({ target }) => target.form.requestSubmit() });

  function onSubmit(event) {
    event.preventDefault();
    go(addressOf(name, Object.fromEntries(new FormData(event.target))));
  }

  return html`
    <form class="filters" role="search" onSubmit=${onSubmit}>
      <input name="find" type="search" aria-label="Resource, id or sequence" placeholder="Resource, id or sequence" ...${VERBATIM} ...${bound("find")} />
      <input name="type" aria-label="Event type" placeholder="Any type" list="types" ...${VERBATIM} ...${bound("type")} />
      <datalist id="types">${catalog.map(({ type }) => html`<option value=${type} />`)}</datalist>
      <${Select} name="status" label="Status" any="Any status" options=${CHOICES} ...${atOnce("status")} />
      <${Select} name="within" label="Period" any="Any time" options=${PERIODS} ...${atOnce("within")} />
      <${Button} type="submit">Search<//>
    </form>
  `;
}

const Select = ({ label, any, options, ...rest }) => html`
  <select aria-label=${label} ...${rest}>
    <option value="">${any}</option>
    ${Object.entries(options).map(([value, { label }]) => html`<option value=${value}>${label}</option>`)}
  </select>
`;
