// Starts the portal, and chooses between signing in and being signed in.

import { render } from "preact";
import { useAddress } from "app/address";
import { useCredential } from "app/credential";
import { html } from "app/ui/html";
import { Shell } from "app/views/shell";
import { SignIn } from "app/views/sign-in";

function Portal() {
  const { credential, refusal, signIn, signOut } = useCredential();
  const address = useAddress();
  if (!credential) return html`<${SignIn} refusal=${refusal} signIn=${signIn} />`;
  // The key rebuilds every view for another token, so that one partner's data is never drawn for the next.
  return html`<${Shell} key=${credential.token} credential=${credential} address=${address} signOut=${signOut} />`;
}

render(html`<${Portal} />`, document.getElementById("portal"));
