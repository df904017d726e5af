// The deployment's name, as the head of every view shows it.

import { BRAND } from "app/format";
import { html } from "app/ui/html";

export const Brand = () => html`
  <span class="brand"><span class="mark" aria-hidden="true">${[...BRAND][0]}</span><span>${BRAND} <span class="quiet">webhooks</span></span></span>
`;
