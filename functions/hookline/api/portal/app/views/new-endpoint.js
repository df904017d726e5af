// Adds an endpoint, and shows its secret once.

import { to } from "app/address";
import { BRAND, count } from "app/format";
import { hasStopped } from "app/health";
import { useEndpoints } from "app/resources";
import { usePartner, useSession } from "app/session";
import { Button, Failure, useAction } from "app/ui/button";
import { Field } from "app/ui/field";
import { html } from "app/ui/html";
import { Loaded } from "app/ui/loaded";
import { Title } from "app/ui/page";
import { Notice } from "app/ui/text";
import { useUnsaved } from "app/unsaved";
import { UrlField } from "app/views/changes";
import { chosenTypes, TypePicker } from "app/views/type-picker";

const NAME_RULE = "Up to 32 letters, digits, - and _. It cannot be changed later.";
const DOUBT = "The endpoint may have been added all the same. If it is in your list, roll its secret to get one.";

export function NewEndpoint() {
  const { access, max_endpoints } = usePartner();
  const live = useEndpoints();
  const draw = (rows) => {
    const why = access.can_manage ? hindrance(rows, max_endpoints) : `To add an endpoint, ask ${BRAND} for a managing link.`;
    return why ? html`<${Notice} tone="plain">${why}<//>` : html`<${Form} />`;
  };
  return html`
    <${Title} text="Add an endpoint" detail="It gets its own secret and its own feed, from the next event on." back=${[to.endpoints(), "Endpoints"]} />
    <${Loaded} live=${live}>${draw}<//>
  `;
}

/** Returns why no endpoint can be added beside these, if there is a reason. */
export function hindrance(rows, most) {
  if (rows.length > most) return `You have ${count(most, "endpoint")} beside main, which is the most there can be.`;
  const isStopped = rows.some(({ name, status }) => name === "main" && hasStopped(status));
  return isStopped && "No endpoint can be added while main is on hold or disconnected.";
}

function Form() {
  const [{ api }, { show }] = [useSession(), useUnsaved()];
  const { allowed_types } = usePartner();
  const { run, busy, problem } = useAction(async (form) => {
    const body = { name: form.get("endpoint").trim(), url: form.get("url"), event_types: chosenTypes(form, allowed_types) };
    const { data } = await api("POST", "/endpoints", { body });
    show({ ...data, isNew: true });
    location.replace(to.verifying(data.name));
  });

  function onSubmit(event) {
    event.preventDefault();
    run(new FormData(event.target));
  }

  return html`
    <form class="card padded stack narrow" onSubmit=${onSubmit}>
      <${Field} label="Name" name="endpoint" required pattern="\\s*[\\w\\-]{1,32}\\s*" title=${NAME_RULE} hint=${NAME_RULE} />
      <${UrlField} />
      <${TypePicker} current=${allowed_types} />
      <${Failure} problem=${problem} doubt=${DOUBT} />
      <div class="row end">
        <a class="button" href=${to.endpoints()}>Cancel</a>
        <${Button} type="submit" look="primary" busy=${busy}>Add endpoint<//>
      </div>
    </form>
  `;
}
