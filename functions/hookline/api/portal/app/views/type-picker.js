// Chooses an endpoint's event types inside a form: all that the partner may have, or some.

import { useState } from "preact/hooks";
import { useCatalog } from "app/resources";
import { usePartner } from "app/session";
import { Choice, Field, VERBATIM } from "app/ui/field";
import { html } from "app/ui/html";
import { Loaded } from "app/ui/loaded";
import { Types } from "app/ui/text";

/** A pattern that ends in `*` matches any rest. */
const covers = (pattern, type) => pattern === type || (pattern.endsWith("*") && type.startsWith(pattern.slice(0, -1)));

export const uncovered = (types, patterns) => types.filter((type) => !patterns.some((each) => covers(each, type)));

export function chosenTypes(form, allowed) {
  if (form.get("scope") === "all") return allowed;
  const typed = (form.get("typed") ?? "").split(",").map((each) => each.trim());
  const chosen = [...new Set([...form.getAll("type"), ...typed.filter(Boolean)])];
  if (!chosen.length) throw new Error("Choose at least one event type.");
  return chosen;
}

export function TypePicker({ current }) {
  const { allowed_types: allowed } = usePartner();
  const [isAll, setIsAll] = useState(!uncovered(allowed, current).length);
  const [ticked] = useState(isAll ? [] : current);
  const catalog = useCatalog();
  const scope = (value, checked) => ({ type: "radio", name: "scope", value, checked, onChange: () => setIsAll(value === "all") });
  return html`
    <fieldset class="stack tight">
      <legend>Event types</legend>
      <${Choice} label="All that you may have" hint=${allowed.includes("*") ? "New types too" : html`<${Types} types=${allowed} />`} ...${scope("all", isAll)} />
      <${Choice} label="Only those that I choose" ...${scope("some", !isAll)} />
      <div class="stack" hidden=${isAll}>
        <${Loaded} live=${catalog}>${(entries) => html`<${Choices} entries=${entries} ticked=${ticked} />`}<//>
      </div>
    </fieldset>
  `;
}

const SEARCHED_FROM = 6;

export const matches = ({ type, description = "" }, text) => `${type} ${description}`.toLowerCase().includes(text.trim().toLowerCase());

/** A search only hides choices, so those that are ticked stay in the form. */
function Choices({ entries, ticked }) {
  const [text, setText] = useState("");
  const unlisted = ticked.filter((type) => !entries.some((entry) => entry.type === type));
  const all = [...unlisted.map((type) => ({ type })), ...entries];
  const choice = (entry) => html`
    <div key=${entry.type} hidden=${!matches(entry, text)}>
      <${Choice} label=${html`<code>${entry.type}</code>`} hint=${entry.description} type="checkbox" name="type" value=${entry.type} defaultChecked=${ticked.includes(entry.type)} />
    </div>
  `;
  return html`
    ${all.length >= SEARCHED_FROM && html`<${FindAType} onText=${setText} />`}
    ${all.length > 0 && html`<div class="choices">${all.map(choice)}${!all.some((each) => matches(each, text)) && html`<p class="quiet">No type matches.</p>`}</div>`}
    <${Field} label=${all.length ? "Other types" : "Types"} name="typed" hint="With commas between. A * at the end matches any rest, as in booking.*" />
  `;
}

export const FindAType = ({ onText }) => html`
  <input type="search" aria-label="Find a type" placeholder="Find a type" ...${VERBATIM}
    onInput=${({ target }) => onText(target.value)} onKeyDown=${(event) => event.key === "Enter" && event.preventDefault()} />
`;
