// Writes code that checks a signature, from a dialect's templates such as "v0:{timestamp}:{body}".
// With `isSeveral`, a header's {signature} stands for a list of them.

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
function patterns({ signed, headers, encoding, isSeveral }, group) {
  const shapes = { ...SHAPES, signature: isSeveral ? ".+" : SIGNATURES[encoding] };
  const wanted = new Set(["signature", ...fieldsOf(signed)]);
  const patternOf = ({ text, field }) => {
    if (text) return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
    return wanted.delete(field) ? `${group}<${field}>${shapes[field]})` : shapes[field];
  };
  return Object.entries(headers).flatMap(([name, template]) =>
    fieldsOf(template).some((field) => wanted.has(field)) ? [[name.toLowerCase(), parts(template.trim()).map(patternOf).join("")]] : [],
  );
}

export const codeFor = (dialect) => ({ Python: python(dialect), "Node.js": node(dialect), PHP: php(dialect) });

const lines = (...all) => `${all.flat().filter((line) => line !== false).join("\n")}\n`;

function factsOf(dialect, { text, field }) {
  return {
    unsent: unsentFields(dialect),
    isTimed: fieldsOf(dialect.signed).includes("timestamp"),
    isHex: dialect.encoding === "hex",
    isDecoded: dialect.key === "base64",
    one: SIGNATURES[dialect.encoding],
    pieces: parts(dialect.signed).map((part) => (part.text ? text(part.text) : field(part.field))),
  };
}

// In each language a lone secret is made a list, since each of its characters would otherwise pass for a secret.

function python(dialect) {
  const { unsent, isTimed, isHex, isDecoded, one, pieces } = factsOf(dialect, {
    text: (text) => `${literal(text)}.encode()`,
    field: (field) => (field === "body" ? "body" : `found["${field}"].encode()`),
  });
  return lines(
    (isDecoded || !isHex) && "import base64",
    "import hmac",
    "import re",
    isTimed && "import time",
    "",
    "HEADERS = {",
    patterns(dialect, "(?P").map(([name, pattern]) => `    ${literal(name)}: ${literal(pattern)},`),
    "}",
    "",
    "",
    `def is_authentic(body: bytes, headers, secrets: list[str]${unsent.map((field) => `, ${field}: str`).join("")}) -> bool:`,
    "    headers = {name.lower(): value for name, value in headers.items()}",
    `    found = {${unsent.map((field) => `"${field}": ${field}`).join(", ")}}`,
    "    for name, pattern in HEADERS.items():",
    '        match = re.fullmatch(pattern, headers.get(name, ""))',
    "        if not match:",
    "            return False",
    "        found |= match.groupdict()",
    isTimed && ['    if abs(time.time() - int(found["timestamp"])) > 300:', "        return False"],
    `    signed = ${pieces.join(" + ")}`,
    `    given = re.findall("${one}", found["signature"])`,
    "    for secret in filter(None, [secrets] if isinstance(secrets, str) else secrets):",
    `        key = ${isDecoded ? 'base64.b64decode(secret.removeprefix("whsec_") + "==")' : "secret.encode()"}`,
    '        digest = hmac.digest(key, signed, "sha256")',
    `        expected = ${isHex ? "digest.hex()" : "base64.b64encode(digest).decode()"}`,
    "        if any(hmac.compare_digest(expected, each) for each in given):",
    "            return True",
    "    return False",
  );
}

function node(dialect) {
  const { unsent, isTimed, isDecoded, one, pieces } = factsOf(dialect, {
    text: literal,
    field: (field) => (field === "body" ? "body" : `found.${field}`),
  });
  return lines(
    'import { createHmac, timingSafeEqual } from "node:crypto";',
    "",
    "const HEADERS = {",
    patterns(dialect, "(?").map(([name, pattern]) => `  ${literal(name)}: ${RegExp(`^${pattern}$`)},`),
    "};",
    "",
    `export function isAuthentic(${["body", "headers", "secrets", ...unsent].join(", ")}) {`,
    '  const entries = typeof headers.entries === "function" ? [...headers.entries()] : Object.entries(headers);',
    "  const sent = new Map(entries.map(([name, value]) => [name.toLowerCase(), value]));",
    `  const found = {${unsent.join(", ")}};`,
    "  for (const [name, pattern] of Object.entries(HEADERS)) {",
    '    const match = pattern.exec(sent.get(name) ?? "");',
    "    if (!match) return false;",
    "    Object.assign(found, match.groups);",
    "  }",
    isTimed && "  if (Math.abs(Date.now() / 1000 - found.timestamp) > 300) return false;",
    `  const given = found.signature.match(${RegExp(one, "g")}) ?? [];`,
    "  return [secrets].flat().filter(Boolean).some((secret) => {",
    `    const hmac = createHmac("sha256", ${isDecoded ? 'Buffer.from(secret.replace(/^whsec_/, ""), "base64")' : "secret"});`,
    `    for (const piece of [${pieces.join(", ")}]) hmac.update(piece);`,
    "    const expected = hmac.digest();",
    `    return given.some((each) => timingSafeEqual(expected, Buffer.from(each, "${dialect.encoding}")));`,
    "  });",
    "}",
  );
}

const inPhp = (text) => `'${text.replace(/[\\']/g, "\\$&")}'`;

function php(dialect) {
  const { unsent, isTimed, isHex, isDecoded, one, pieces } = factsOf(dialect, {
    text: inPhp,
    field: (field) => (field === "body" ? "$body" : `$found['${field}']`),
  });
  const digest = isHex ? "hash_hmac('sha256', $signed, $key)" : "base64_encode(hash_hmac('sha256', $signed, $key, true))";
  return lines(
    "<?php",
    "",
    `function is_authentic(string $body, array $headers, array|string $secrets${unsent.map((field) => `, string $${field}`).join("")}): bool`,
    "{",
    "    $patterns = [",
    patterns(dialect, "(?P").map(([name, pattern]) => `        ${inPhp(name)} => ${inPhp(`~^${pattern.replaceAll("~", "\\~")}$~D`)},`),
    "    ];",
    "    $headers = array_change_key_case($headers);",
    `    $found = [${unsent.map((field) => `'${field}' => $${field}`).join(", ")}];`,
    "    foreach ($patterns as $name => $pattern) {",
    "        if (!preg_match($pattern, implode(', ', (array) ($headers[$name] ?? '')), $match)) {",
    "            return false;",
    "        }",
    "        $found += $match;",
    "    }",
    isTimed && ["    if (abs(time() - (int) $found['timestamp']) > 300) {", "        return false;", "    }"],
    `    $signed = ${pieces.join(" . ")};`,
    `    preg_match_all('~${one}~', $found['signature'], $given);`,
    "    foreach (array_filter((array) $secrets) as $secret) {",
    `        $key = ${isDecoded ? "base64_decode(preg_replace('/^whsec_/', '', $secret))" : "$secret"};`,
    "        foreach ($given[0] as $each) {",
    `            if (hash_equals(${digest}, $each)) {`,
    "                return true;",
    "            }",
    "        }",
    "    }",
    "    return false;",
    "}",
  );
}
