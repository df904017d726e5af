// How one endpoint's requests are signed: its headers, the steps of a check, and code that makes it.

import { codeFor, unsentFields } from "app/signatures/code";

const MEANINGS = [
  [/-signature$/i, "The signature"],
  [/-timestamp$/i, "When it was signed, in Unix seconds"],
  [/-(id|delivery)$/i, "The event's id, which is the same on every attempt"],
  [/-(type|event)$/i, "The event's type"],
  [/-sequence$/i, "The event's place in this endpoint's feed"],
  [/-attempt$/i, "The number of the attempt, from 1"],
  [/-integration$/i, "This endpoint's id"],
];
const SEVERAL = "Code that reads only one of them fails for as long as that lasts.";
const FRESH = "Refuse a timestamp that is more than five minutes from now.";

/** Describes the signature, given the `webhook` of `GET /me`. In `steps`, text between backticks is code. */
export function schemeOf(webhook) {
  if (webhook.dialect === "custom") return custom(webhook.custom_dialect);
  const headers = webhook.header_names.map((name) => [name, MEANINGS.find(([pattern]) => pattern.test(name))?.[1]]);
  if (webhook.dialect === "standard") return { headers, ...standard() };
  return { headers, ...timestamped(webhook.header_names.find((name) => /-signature$/i.test(name))) };
}

const timestamped = (header) => ({
  steps: [
    `Read \`${header}\`, which is \`t=<timestamp>,v1=<signature>\`. While a secret is being replaced it has two or three \`v1\` values. ${SEVERAL}`,
    "Compute the HMAC-SHA256 of `<timestamp>.<body>` in hex. The key is the secret's whole text, `whsec_` included.",
    "Compare it with each `v1`, in constant time. One match is enough.",
    FRESH,
  ],
  note: "Stripe's webhook libraries verify this form too.",
  snippets: codeFor({ signed: "{timestamp}.{body}", encoding: "hex", isSeveral: true, headers: { [header]: "t={timestamp},{signature}" } }),
});

const standard = () => ({
  steps: [
    `Read \`webhook-signature\`, which is \`v1,<signature>\`. While a secret is being replaced it has two or three, with spaces between. ${SEVERAL}`,
    "Compute the HMAC-SHA256 of `<webhook-id>.<webhook-timestamp>.<body>` in base64. The key is the secret after `whsec_`, decoded from base64.",
    "Compare it with each signature, in constant time. One match is enough.",
    FRESH,
  ],
  note: "Any Standard Webhooks library does this for you.",
  snippets: codeFor({
    signed: "{id}.{timestamp}.{body}",
    encoding: "base64",
    key: "base64",
    isSeveral: true,
    headers: { "webhook-id": "{id}", "webhook-timestamp": "{timestamp}", "webhook-signature": "{signature}" },
  }),
});

function custom(dialect) {
  const unsent = unsentFields(dialect);
  const key = dialect.key === "base64" ? "the secret after any `whsec_`, decoded from base64" : "the secret's whole text";
  return {
    headers: Object.entries(dialect.headers),
    signed: dialect.signed,
    steps: [
      "Read the signature, and the other fields in braces, from the headers.",
      `Fill in the signed text, and compute its HMAC-SHA256 in ${dialect.encoding}. The key is ${key}.`,
      "Compare it with the signature, in constant time.",
      ...(dialect.signed.includes("{timestamp}") ? [FRESH] : []),
    ],
    note: unsent.length ? `No header carries the signed ${unsent.join(" or ")}, so you must pass that in.` : null,
    snippets: codeFor(dialect),
  };
}
