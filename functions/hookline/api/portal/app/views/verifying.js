// How to check this endpoint's signature.

import { useState } from "preact/hooks";
import { BRAND } from "app/format";
import { schemeOf } from "app/signatures/scheme";
import { Switch } from "app/ui/button";
import { Source } from "app/ui/code";
import { html } from "app/ui/html";
import { Card } from "app/ui/page";
import { Facts } from "app/ui/text";
import { Overlap } from "app/views/secret";

const withCode = (text) => text.split("`").map((part, at) => (at % 2 ? html`<code>${part}</code>` : part));

export function Verifying({ me: { webhook } }) {
  const { headers, signed, steps, note, snippets } = schemeOf(webhook);
  const [language, setLanguage] = useState("Python");
  const languages = html`<${Switch} label="Language" options=${Object.keys(snippets)} value=${language} onChange=${setLanguage} />`;
  const described = headers.map(([name, text]) => [html`<code>${name}</code>`, signed ? html`<code>${text}</code>` : text]);
  return html`
    <${Overlap} webhook=${webhook} />
    <${Card} title="Check that a request came from ${BRAND}">
      <p>Use the body's bytes as they arrived, not JSON that you have parsed and written again. The code takes your framework's headers as they are, and a list of secrets, so that you can accept two while one replaces the other.</p>
      ${signed && html`<${Facts} rows=${[["Signed text", html`<code>${signed}</code>`]]} />`}
      <ol class="steps">${steps.map((step) => html`<li>${withCode(step)}</li>`)}</ol>
      <${Source} name="${language} code" text=${snippets[language]} controls=${languages} />
      <p class="quiet">
        Answer 401 if the check fails. Try it with a test ping first, because a wrong secret makes you refuse real events. ${note}
      </p>
    <//>
    <${Card} title="Headers of each request">
      <${Facts} layout="facts wide" rows=${described} />
      ${webhook.batch_size > 1 && html`<p class="quiet">In a batch, the id is the list's own, the type is <code>batch</code>, and the sequence is the last event's.</p>`}
    <//>
  `;
}
