// The frame of a view: its title, its cards and its tabs.

import { useLayoutEffect, useRef } from "preact/hooks";
import { BRAND } from "app/format";
import { html } from "app/ui/html";
import { Icon } from "app/ui/icon";

addEventListener("click", ({ target }) => {
  const link = target.closest("a[href^='#/']");
  if (link) history.replaceState({ leftBy: link.getAttribute("href") }, "");
});

/** Focuses a new view's title. A view that Back returns to focuses the link by which it was left. */
function arrive(heading) {
  const link = [...document.querySelectorAll("main a")].find((a) => a.getAttribute("href") === history.state?.leftBy);
  if (!link) scrollTo(0, 0);
  (link ?? heading).focus({ preventScroll: !link });
}

/** `back` is the address and the name of the view above. The children are the view's buttons. */
export function Title({ text, badge, detail, back, children }) {
  const heading = useRef(null);
  useLayoutEffect(() => {
    document.title = `${text} · ${BRAND} webhooks`;
    arrive(heading.current);
  }, [text]);
  return html`
    ${back && html`<a class="back" href=${back[0]}><${Icon} name="left" />${back[1]}</a>`}
    <div class="title">
      <div>
        <div class="row"><h1 ref=${heading} tabindex="-1">${text}</h1>${badge}</div>
        ${detail && html`<p class="quiet">${detail}</p>`}
      </div>
      <div class="row">${children}</div>
    </div>
  `;
}

export const Card = ({ title, action, children }) => html`
  <section class="card padded stack">
    <div class="row apart"><h2>${title}</h2>${action}</div>
    ${children}
  </section>
`;

/** `links` are triples of an address, a name, and whether it is the current one. */
export const Tabs = ({ label, links, look = "tabs", children }) => html`
  <nav class=${look} aria-label=${label}>
    ${links.map(([href, name, current]) => html`<a href=${href} aria-current=${current ? "page" : null}>${name}</a>`)}
    ${children}
  </nav>
`;
