import * as Console from "effect/Console"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { type AgentEvent, type Delta, Harness } from "effect-harness"
import { support } from "./agent.js"
import { describeEvent, describeOutcome, line } from "./timeline.js"

export const ticket = {
  tenantId: "acme",
  actorId: "sam",
  runId: "ticket-1",
  task: "The espresso machine in order 1042 arrived dented. Please refund $180."
}
const { tenantId, runId } = ticket

const show = <E, R>(events: Stream.Stream<AgentEvent | Delta, E, R>) =>
  Stream.runForEach(events, (event) => {
    const text = describeEvent(event)
    return text === undefined ? Effect.void : Console.log(text)
  })

// Sending a request again runs nothing, and gives the run's current outcome.
const currentOutcome = Harness.run(support, ticket)

/** Sam hands the ticket to the agent. */
export const request = Effect.gen(function* () {
  yield* show(Harness.stream(support, ticket))
  const outcome = yield* currentOutcome
  if (outcome.status !== "waiting_for_approval") yield* Console.log(describeOutcome(outcome))
  return outcome
})

/** Kim approves whatever the run asks for, until it ends. */
export const approve = Effect.gen(function* () {
  let outcome = yield* currentOutcome
  while (outcome.status === "waiting_for_approval" && outcome.pending.every(({ kind }) => kind === "approval")) {
    for (const { id: pendingId } of outcome.pending) {
      for (const actorId of ["sam", "kim"]) {
        const answer = yield* Harness.decide({ tenantId, runId, actorId, pendingId, verdict: "approve" }).pipe(
          Effect.as("approves"),
          Effect.catchTag("DecisionRefused", ({ message }) => Effect.succeed(`tries to approve. ${message}`))
        )
        yield* Console.log(line(actorId, answer))
      }
    }
    yield* show(Harness.resumeStream(support, { tenantId, actorId: "kim", checkpointId: outcome.checkpointId }))
    outcome = yield* currentOutcome
  }
  yield* Console.log(describeOutcome(outcome))
  return outcome
})
