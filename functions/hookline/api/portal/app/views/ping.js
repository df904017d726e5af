// A test ping, and what came of it. The endpoint's health, just below, says what that means and how to go on.

import { useEffect, useRef, useState } from "preact/hooks";
import { clockTime, count, outcome, sentence, succeeded } from "app/format";
import { hasStopped } from "app/health";
import { useSession } from "app/session";
import { Button, Failure, useAction } from "app/ui/button";
import { html } from "app/ui/html";
import { Notice } from "app/ui/text";
import { useUnsaved } from "app/unsaved";

const BETWEEN_PINGS_MS = 10_000;
const SHOWN_MS = 60_000;

/** `live` is the endpoint. It tells what became of a ping that was still queued when the API answered. */
export function usePing(endpoint, live) {
  const [{ api, refresh, refreshes }, { toCheck, check }] = [useSession(), useUnsaved()];
  const [sent, setSent] = useState(null);
  const ask = () => api("POST", "/ping", { query: { endpoint } });
  const askPatiently = () =>
    ask().catch((problem) => (problem.status === 429 ? new Promise((wake) => setTimeout(wake, BETWEEN_PINGS_MS)).then(ask) : Promise.reject(problem)));

  const { run, busy } = useAction(async (isCheck) => {
    setSent({ isCheck });
    const { data, problem } = await (isCheck ? askPatiently() : ask()).catch((problem) => ({ problem }));
    setSent({ isCheck, attempt: data?.attempt, problem, answeredAt: Date.now(), refreshes: refresh() });
  });

  useEffect(() => {
    if (toCheck !== endpoint || !live.data || busy) return;
    check(null);
    if (!hasStopped(live.data.status)) run(true);
  }, [toCheck, Boolean(live.data), busy]);

  if (busy) return { run, busy, result: sent?.isCheck && { tone: "plain", text: "Checking the URL with a ping…" } };
  const isCurrent = sent?.refreshes === refreshes && live.data && !isOutdated(sent, live);
  return { run, problem: isCurrent && sent.problem, result: isCurrent && !sent.problem && resultOf(sent, live) };
}

/** A result goes with the next Refresh or change, with a later ping or another verdict, or after a minute. */
function isOutdated(sent, { data: { health }, askedAt }) {
  if (askedAt < sent.answeredAt || health.ping_pending) return false;
  sent.first ??= { health, askedAt };
  const [was, is] = [sent.first.health, health].map(({ verdict, last_ping }) => `${verdict.label} ${last_ping?.at}`);
  return was !== is || askedAt > sent.first.askedAt + SHOWN_MS;
}

function resultOf({ attempt, answeredAt, isCheck }, { data, askedAt }) {
  if (!attempt && (askedAt < answeredAt || data.health.ping_pending)) {
    return { tone: "warn", text: "The ping is waiting for its turn. Its result will appear here." };
  }
  if (!attempt && hasStopped(data.status)) return { tone: "plain", text: "The endpoint was stopped before the ping went." };
  const ping = attempt ?? data.health.last_ping;
  const what = sentence(`The ${isCheck ? "check" : "ping"} at ${clockTime(ping.at)} ${succeeded(ping) ? "succeeded" : "failed"}: ${outcome(ping)}`);
  const { backlog } = data.health;
  const waiting = isCheck && askedAt >= answeredAt ? ` ${backlog ? count(backlog, "event") : "No event"} ${backlog > 1 ? "are" : "is"} waiting.` : "";
  return { tone: succeeded(ping) ? "good" : "bad", text: what + waiting };
}

export function PingButton({ ping, status }) {
  if (!status || hasStopped(status)) return null;
  return html`<${Button} look="primary" icon="send" busy=${ping.busy} onClick=${() => ping.run(false)}>Send test ping<//>`;
}

export function PingResult({ ping: { result, problem } }) {
  const box = useRef(null);
  useEffect(() => void (result && box.current.scrollIntoView({ block: "nearest" })), [Boolean(result)]);
  return html`
    <div role="status" ref=${box}>${result && html`<${Notice} tone=${result.tone}>${result.text}<//>`}</div>
    <${Failure} problem=${problem} doubt="The ping may still be sent." />
  `;
}
