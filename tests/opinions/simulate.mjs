// Reads a JSON list of simulations on standard input, and writes iam-simulate's verdict on each.
import { json } from "node:stream/consumers";
import { runSimulation } from "@cloud-copilot/iam-simulate";

const verdicts = [];
for (const simulation of await json(process.stdin)) {
  const answer = await runSimulation(simulation, {});
  if (answer.resultType === "error") {
    throw new Error(JSON.stringify({ request: simulation.request, errors: answer.errors }));
  }
  verdicts.push(answer.overallResult);
}
console.log(JSON.stringify(verdicts));
