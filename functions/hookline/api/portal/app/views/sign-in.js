// Asks for an API key, and says why the last key or link was refused.

import { useLayoutEffect, useRef } from "preact/hooks";
import { call, GUIDE_URL } from "app/api";
import { readCredential } from "app/credential";
import { BRAND } from "app/format";
import { refusalOf } from "app/session";
import { Button, Failure, useAction } from "app/ui/button";
import { Field } from "app/ui/field";
import { html } from "app/ui/html";
import { Brand } from "app/views/brand";

const REFUSALS = {
  unknown: () => `We do not know that key. Check that you copied all of it, and that ${BRAND} has not replaced it.`,
  replaced: () => `Your API key has been replaced or revoked, so you were signed out. Ask ${BRAND} for the new one.`,
  link: (reason) => `Your sign-in link does not work. ${reason.startsWith("This link") ? reason : "Check that you copied all of it."}`,
};

const explain = ({ kind, reason }) => new Error(REFUSALS[kind](reason));

/** A frame asks for no key: the site around it has signed its user in, and can make a new link. */
export const LinkEnded = ({ refusal }) => html`
  <main class="sign-in">
    <div class="card padded stack" role="alert">
      <h1>${refusal?.reason.startsWith("This link") ? refusal.reason : "This view has no valid link."}</h1>
      <p>Reload the page to go on.</p>
    </div>
  </main>
`;

export function SignIn({ refusal, signIn }) {
  const form = useRef(null);
  const { run, busy, problem } = useAction(async (credential) => {
    await call(credential.token, "GET", "/me").catch((problem) => {
      throw problem.status === 401 ? explain(refusalOf(credential, problem, { hasWorked: false })) : problem;
    });
    if (form.current) signIn(credential); // The form is gone if a link has signed someone in meanwhile.
  });

  useLayoutEffect(() => {
    document.title = `Sign in · ${BRAND} webhooks`;
    form.current.key.focus();
  }, []);

  function onSubmit(event) {
    event.preventDefault();
    run(readCredential(form.current.key.value));
  }

  return html`
    <main class="sign-in">
      <${Brand} />
      <form class="card padded stack" ref=${form} onSubmit=${onSubmit}>
        <div>
          <h1>Sign in</h1>
          <p class="quiet">See your endpoints, and every event that we have sent you.</p>
        </div>
        <${Field} label="API key" name="key" type="password" required hint="A sign-in link works here too." />
        <${Failure} problem=${!busy && (problem ?? (refusal && explain(refusal)))} />
        <${Button} type="submit" look="primary" busy=${busy}>Sign in<//>
      </form>
      <small>You stay signed in until you close this tab, or sign out in any tab. <a href=${GUIDE_URL}>Read the guide</a></small>
    </main>
  `;
}
