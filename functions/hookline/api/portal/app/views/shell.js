// What surrounds every view of a signed-in partner, and which view each address shows.

import { to } from "app/address";
import { GUIDE_URL } from "app/api";
import { dateTime } from "app/format";
import { usePartnerItself } from "app/resources";
import { Partner, Session, useNewSession } from "app/session";
import { IS_FRAMED } from "app/storage";
import { Button } from "app/ui/button";
import { html } from "app/ui/html";
import { Loaded, StaleWarning } from "app/ui/loaded";
import { Tabs, Title } from "app/ui/page";
import { Brand } from "app/views/brand";
import { Catalog } from "app/views/catalog";
import { Delivery } from "app/views/delivery";
import { Endpoint } from "app/views/endpoint";
import { Endpoints } from "app/views/endpoints";
import { NewEndpoint } from "app/views/new-endpoint";

const NoSuchView = () => html`<${Title} text="There is nothing at this address" back=${[to.endpoints(), "Endpoints"]} />`;

const VIEWS = [
  [/^\/$/, Endpoints],
  [/^\/new-endpoint$/, NewEndpoint],
  [/^\/event-types$/, Catalog],
  [/^\/endpoints\/(?<name>[\w-]+)(\/(?<tab>verifying|settings))?$/, Endpoint],
  [/^\/endpoints\/(?<name>[\w-]+)\/deliveries\/(?<sequence>\d+)$/, Delivery],
  [/^/, NoSuchView],
];

export function Shell({ credential, address, signOut }) {
  const session = useNewSession(credential, signOut);
  return html`<${Session.Provider} value=${session}><${Frame} address=${address} signOut=${signOut} /><//>`;
}

function Frame({ address, signOut }) {
  const partner = usePartnerItself();
  const [pattern, View] = VIEWS.find(([pattern]) => pattern.test(address.path));
  const named = pattern.exec(address.path).groups;
  const sections = [
    [to.endpoints(), "Endpoints", View !== Catalog],
    [to.eventTypes(), "Event types", View === Catalog],
  ];
  return html`
    <header>
      <div class="bar">
        <${Brand} />
        <${Tabs} label="Sections" links=${sections}><a href=${GUIDE_URL} target="_blank">Guide</a><//>
        ${partner.data && html`<${Who} ...${partner.data} />`}
        ${!IS_FRAMED && html`<${Button} look="small" onClick=${() => signOut()}>Sign out<//>`}
      </div>
    </header>
    <main class="stack">
      <${StaleWarning}>
        <${Loaded} live=${partner}>
          ${(me) => html`<${Partner.Provider} value=${me}><${View} key=${named?.name} ...${named} query=${address.query} /><//>`}
        <//>
      <//>
    </main>
  `;
}

const Who = ({ name, access }) => html`
  <div class="who">
    <strong>${name}</strong>
    <small>${access.can_manage ? "Can manage" : "View only"}${access.expires_at && ` until ${dateTime(access.expires_at)}`}</small>
  </div>
`;
