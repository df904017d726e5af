// Writes code that checks a custom dialect, from its templates such as "v0:{timestamp}:{body}".

const DIGITS = "[0-9]{1,16}";
const SHAPES = { timestamp: DIGITS, sequence: DIGITS, attempt: DIGITS, id: "[0-9A-Za-z-]+", type: ".+", integration: ".+" };
const SIGNATURES = { hex: "[0-9a-f]{64}", base64: "[A-Za-z0-9+/]{43}=" };

const literal = JSON.stringify; // For printable text, a JSON string is a Python string too.

/** Returns a template as a list of `{text}` and `{field}`. Doubled braces stand for braces that are text. */
function parts(template) {
  return [...template.matchAll(/((?:[^{}]|\{\{|\}\})+)|\{(\w+)\}/g)].map(([, text, field]) =>
    field ? { field } : { text: text.replace(/([{}])\1/g, "$1") },
  );
}

const fieldsOf = (template) => parts(template).flatMap(({ field }) => field ?? []);

/** Returns the fields that are signed but that no header holds. */
export function unsentFields({ signed, headers }) {
  const sent = ["body", ...Object.values(headers).flatMap(fieldsOf)];
  return [...new Set(fieldsOf(signed))].filter((field) => !sent.includes(field));
}

/** Returns a name and a pattern for each header that the check needs. `group` opens a named group in the language. */
function patterns({ signed, headers, encoding }, group) {
  const shapes = { ...SHAPES, signature: SIGNATURES[encoding] };
  const wanted = new Set(["signature", ...fieldsOf(signed)]);
  const patternOf = ({ text, field }) => {
    if (text) return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
    return wanted.delete(field) ? `${group}<${field}>${shapes[field]})` : shapes[field];
  };
  return Object.entries(headers).flatMap(([name, template]) =>
    fieldsOf(template).some((field) => wanted.has(field)) ? [[name, parts(template.trim()).map(patternOf).join("")]] : [],
  );
}

export const customSnippets = (dialect) => ({ Python: python(dialect), "Node.js": node(dialect) });

const lines = (...all) => `${all.flat().filter((line) => line !== false).join("\n")}\n`;

function python(dialect) {
  const [unsent, isTimed] = [unsentFields(dialect), fieldsOf(dialect.signed).includes("timestamp")];
  const isHex = dialect.encoding === "hex";
  const pieces = parts(dialect.signed).map(({ text, field }) =>
    field === "body" ? "body" : `${text ? literal(text) : `found["${field}"]`}.encode()`,
  );
  return lines(
    !isHex && "import base64",
    "import hmac",
    "import re",
    isTimed && "import time",
    "",
    "HEADERS = {",
    patterns(dialect, "(?P").map(([name, pattern]) => `    ${literal(name)}: ${literal(pattern)},`),
    "}",
    "",
    "",
    `def is_authentic(body: bytes, headers, secret: str${unsent.map((field) => `, ${field}: str`).join("")}) -> bool:`,
    `    found = {${unsent.map((field) => `"${field}": ${field}`).join(", ")}}`,
    "    for name, pattern in HEADERS.items():",
    '        match = re.fullmatch(pattern, headers.get(name, ""))',
    "        if not match or not secret:",
    "            return False",
    "        found |= match.groupdict()",
    isTimed && ['    if abs(time.time() - int(found["timestamp"])) > 300:', "        return False"],
    `    signed = ${pieces.join(" + ")}`,
    '    digest = hmac.digest(secret.encode(), signed, "sha256")',
    `    return hmac.compare_digest(${isHex ? "digest.hex()" : "base64.b64encode(digest).decode()"}, found["signature"])`,
  );
}

function node(dialect) {
  const [unsent, isTimed] = [unsentFields(dialect), fieldsOf(dialect.signed).includes("timestamp")];
  const pieces = parts(dialect.signed).map(({ text, field }) =>
    field === "body" ? "body" : text ? literal(text) : `found.${field}`,
  );
  return lines(
    'import { createHmac, timingSafeEqual } from "node:crypto";',
    "",
    "const HEADERS = {",
    patterns(dialect, "(?").map(([name, pattern]) => `  ${literal(name.toLowerCase())}: ${RegExp(`^${pattern}$`)},`),
    "};",
    "",
    `export function isAuthentic(${["body", "headers", "secret", ...unsent].join(", ")}) {`,
    `  const found = {${unsent.join(", ")}};`,
    "  for (const [name, pattern] of Object.entries(HEADERS)) {",
    '    const match = pattern.exec(headers[name] ?? "");',
    "    if (!match || !secret) return false;",
    "    Object.assign(found, match.groups);",
    "  }",
    isTimed && "  if (Math.abs(Date.now() / 1000 - found.timestamp) > 300) return false;",
    '  const hmac = createHmac("sha256", secret);',
    `  for (const piece of [${pieces.join(", ")}]) hmac.update(piece);`,
    `  return timingSafeEqual(hmac.digest(), Buffer.from(found.signature, "${dialect.encoding}"));`,
    "}",
  );
}
