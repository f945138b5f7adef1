import * as Console from "effect/Console"
import * as Effect from "effect/Effect"
import { type Agent, Harness, type Provider, type RunOutcome } from "effect-harness"

const key = { tenantId: "acme", runId: "ticket-1" }
const customer = { ...key, actorId: "customer" }
const finance = { ...key, actorId: "approver", roles: ["finance"] }

/** Every answer goes to the first run, whichever agent asked. */
export const story = (
  desk: Agent.Agent
): Effect.Effect<RunOutcome<string>, unknown, Harness.Harness | Provider.Provider> =>
  Effect.gen(function* () {
    let outcome = yield* Harness.run(desk, { ...customer, task: "I was charged twice" })
    while (outcome.status === "waiting_for_approval") {
      for (const entry of outcome.pending) {
        if (entry.kind === "question") {
          yield* Console.log(`The customer is asked: ${entry.question}`)
          yield* Harness.answer({ ...customer, pendingId: entry.id, output: "1042" })
        } else if (entry.kind === "approval") {
          yield* Console.log(`${entry.child?.agent} asks finance: ${entry.summary}`)
          yield* Harness.decide({ ...finance, pendingId: entry.id, verdict: "approve" })
        } else return outcome
      }
      outcome = yield* Harness.resume(desk, { ...customer, checkpointId: outcome.checkpointId })
    }
    return outcome
  })
