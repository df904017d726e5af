// Lays out JSON without parsing it, since parsing would re-spell 1.10 and round a 19-digit id.

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\],:]|\s+|[^"{}[\],:\s]+|"/g;

const opens = (token) => token === "{" || token === "[";
const closes = (token) => token === "}" || token === "]";

/** Splits JSON into tokens which, joined, are the text again. */
export const tokens = (text) => text.match(TOKEN) ?? [];

/** Indents JSON, changing only the space between tokens. */
export function indent(text) {
  const all = tokens(text).filter((token) => token.trim());
  let depth = 0;
  const newLine = (step) => `\n${"  ".repeat((depth += step))}`;
  const spaced = all.map((token, at) => {
    if (opens(token) && !closes(all[at + 1])) return token + newLine(1);
    if (closes(token) && !opens(all[at - 1])) return newLine(-1) + token;
    if (token === ",") return token + newLine(0);
    return token === ":" ? ": " : token;
  });
  return spaced.join("");
}

/** Returns a token's kind, "name", "string" or "literal", or nothing for punctuation and space. */
export function kindOf(all, at) {
  if (!all[at].startsWith('"')) return /^[\w-]/.test(all[at]) ? "literal" : undefined;
  return (all[at + 1]?.trim() || all[at + 2]) === ":" ? "name" : "string";
}
