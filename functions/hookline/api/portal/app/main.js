// Starts the portal, and chooses between signing in and being signed in.

import { render } from "preact";
import { useAddress } from "app/address";
import { useCredential } from "app/credential";
import { IS_FRAMED } from "app/storage";
import { html } from "app/ui/html";
import { Unsaved, useNewUnsaved } from "app/unsaved";
import { NewSecret } from "app/views/secret";
import { Shell } from "app/views/shell";
import { LinkEnded, SignIn } from "app/views/sign-in";

function Portal() {
  const { credential, refusal, signIn, signOut } = useCredential();
  const [address, unsaved] = [useAddress(), useNewUnsaved()];
  // The key rebuilds every view for another token, so that one partner's data is never drawn for the next.
  const view = credential
    ? html`<${Shell} key=${credential.token} credential=${credential} address=${address} signOut=${signOut} />`
    : html`<${IS_FRAMED ? LinkEnded : SignIn} refusal=${refusal} signIn=${signIn} />`;
  return html`
    <${Unsaved.Provider} value=${unsaved}>${view}<//>
    ${unsaved.secret && html`<${NewSecret} key="secret" made=${unsaved.secret} onSaved=${unsaved.saved} />`}
  `;
}

render(html`<${Portal} />`, document.getElementById("portal"));
