// One endpoint: its health, above its deliveries, its signature or its settings.

import { to } from "app/address";
import { useEndpoint } from "app/resources";
import { html } from "app/ui/html";
import { Loaded, Refresh } from "app/ui/loaded";
import { Tabs, Title } from "app/ui/page";
import { Badge } from "app/ui/text";
import { Chart } from "app/views/chart";
import { Deliveries } from "app/views/deliveries";
import { Health } from "app/views/health";
import { PingButton, PingResult, usePing } from "app/views/ping";
import { Settings } from "app/views/settings";
import { Verifying } from "app/views/verifying";

const TABS = { deliveries: [Deliveries, "Deliveries"], verifying: [Verifying, "Verifying"], settings: [Settings, "Settings"] };

export function Endpoint({ name, tab = "deliveries", query }) {
  const live = useEndpoint(name);
  const ping = usePing(name, live);
  const [Tab] = TABS[tab];
  const links = Object.entries(TABS).map(([each, [, label]]) => [to[each](name), label, each === tab]);
  const badge = live.data && html`<${Badge} ...${live.data.health.verdict} />`;
  const url = live.data && html`<code>${live.data.webhook.url ?? "No URL"}</code>`;
  return html`
    <${Title} text=${name} badge=${badge} detail=${url} back=${[to.endpoints(), "Endpoints"]}>
      <${Refresh} live=${live} />
      <${PingButton} ping=${ping} status=${live.data?.status} />
    <//>
    <${PingResult} ping=${ping} />
    <${Loaded} live=${live}>
      ${(me) => html`
        <${Health} name=${name} health=${me.health}><${Chart} name=${name} /><//>
        <${Tabs} label="This endpoint" links=${links} look="tabs ruled" />
        <${Tab} name=${name} me=${me} query=${query} />
      `}
    <//>
  `;
}
