// Blocks of text that must be shown, and copied, exactly.

import { useMemo, useState } from "preact/hooks";
import { indent, kindOf, tokens } from "app/json";
import { Copy, Switch } from "app/ui/button";
import { html } from "app/ui/html";

const MAX_COLOURED_LENGTH = 30_000; // An element for each token of a 256 KiB body would stall a phone.

/** `text` is what Copy takes. It is shown too, unless there are children. */
export const Code = ({ name, text, controls, wraps, children }) => html`
  <div class="code">
    <div class="row apart">${controls ?? html`<span class="quiet">${name}</span>`}<${Copy} text=${text} what=${name} /></div>
    <pre class=${wraps && "wraps"} tabindex="0" role="group" aria-label=${name}>${children ?? text}</pre>
  </div>
`;

export function Json({ name, text }) {
  const shown = useMemo(() => coloured(indent(text)), [text]);
  return html`<${Code} name=${name} text=${text} wraps>${shown}<//>`;
}

export function Body({ text }) {
  const [layout, setLayout] = useState("Indented");
  const shown = useMemo(() => coloured(layout === "Exact" ? text : indent(text)), [text, layout]);
  const controls = html`<${Switch} label="Layout" options=${["Indented", "Exact"]} value=${layout} onChange=${setLayout} />`;
  return html`<${Code} name="Body" text=${text} controls=${controls} wraps>${shown}<//>`;
}

const SOURCE = /("(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')|\b(import|from|export|def|function|const|return|if|else|not|or|for|foreach|as|in|of)\b/;

/** Shows Python, JavaScript or PHP, with its strings and keywords in colour. */
export function Source({ name, text, controls }) {
  const kinds = [null, "token-string", "token-name"]; // `split` gives the text between, and then each group.
  const shown = text.split(SOURCE).map((part, at) => (part && at % 3 ? html`<span class=${kinds[at % 3]}>${part}</span>` : part));
  return html`<${Code} name=${name} text=${text} controls=${controls}>${shown}<//>`;
}

function coloured(text) {
  if (text.length > MAX_COLOURED_LENGTH) return text;
  return tokens(text).map((token, at, all) => {
    const kind = kindOf(all, at);
    return kind ? html`<span class="token-${kind}">${token}</span>` : token;
  });
}
