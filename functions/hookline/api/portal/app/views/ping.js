// A test ping, and what came of it.

import { useState } from "preact/hooks";
import { clockTime, outcome, sentence, succeeded } from "app/format";
import { hasStopped } from "app/health";
import { useSession } from "app/session";
import { Button, Failure, useAction } from "app/ui/button";
import { html } from "app/ui/html";
import { Notice } from "app/ui/text";

/** `live` is the endpoint. It tells what became of a ping that was still queued when the API answered. */
export function usePing(endpoint, live) {
  const { api, refresh, refreshes } = useSession();
  const [sent, setSent] = useState(null);
  const action = useAction(async () => {
    setSent(null);
    const before = live.data;
    const { attempt } = (await api("POST", "/ping", { query: { endpoint } })).data;
    setSent({ attempt, before, answeredAt: Date.now(), refreshes: refresh() });
  });
  const isCurrent = sent?.refreshes === refreshes; // The next Refresh, or any change, hides the ping's result.
  return { ...action, result: isCurrent && resultOf(sent, live) };
}

function resultOf({ attempt, before, answeredAt }, { data, askedAt }) {
  if (!attempt && (askedAt < answeredAt || data.health.ping_pending)) {
    return { tone: "warn", text: "The ping is waiting for its turn. Its result will appear here." };
  }
  if (!attempt && hasStopped(data.status)) return { tone: "plain", text: "The endpoint was stopped before the ping went." };
  const ping = attempt ?? data.health.last_ping;
  const isGood = succeeded(ping);
  const what = sentence(`The ping at ${clockTime(ping.at)} ${isGood ? "succeeded" : "failed"}: ${outcome(ping)}`);
  return { tone: isGood ? "good" : "bad", text: `${what} ${isGood ? effectOn(before) : ""}` };
}

function effectOn({ status, health }) {
  if (status === "paused") return "That ends the pause.";
  if (health.health !== "failing" || !health.backlog) return "";
  return "A ping resumes only a paused endpoint, so events that failed still wait for their next attempt.";
}

export function PingButton({ ping, status }) {
  if (!status || hasStopped(status)) return null;
  return html`<${Button} look="primary" icon="send" busy=${ping.busy} onClick=${ping.run}>Send test ping<//>`;
}

export const PingResult = ({ ping: { result, problem } }) => html`
  <div role="status">${result && html`<${Notice} tone=${result.tone}>${result.text}<//>`}</div>
  <${Failure} problem=${problem} doubt="The ping may still be sent." />
`;
