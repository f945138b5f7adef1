import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { Checkpoint } from "../contract/Checkpoint.js"
import { clip } from "../contract/describe.js"
import { messagesTokens, textTokens } from "../contract/estimate.js"
import type { Json } from "../contract/Json.js"
import { toModelFailure } from "../contract/ModelError.js"
import { checkpointIdOf, digest } from "../lifecycle/ids.js"
import { pendingOf } from "../lifecycle/pending.js"
import { transcriptOf } from "../lifecycle/transcript.js"
import type { Input } from "../provider/Provider.js"
import { type Activation, failed, type Halt, limited, Stop, unlessCancelled } from "./Activation.js"
import { Exchange, oversized } from "./Exchange.js"
import { reconcileAll } from "./execute.js"
import { droppedFor, type History, historyOf } from "./journal/history.js"
import { type Terminal, violated } from "./Protocol.js"
import { windowOf } from "./prices.js"

const inputFor = <R>(
  { agent, journal }: Activation<R>,
  history: History,
  previousReference: Json | undefined
): Input => {
  const { request } = journal.state.started
  const constraints = [request.constraints ?? []].flat()
  return {
    request,
    agent: agent.name,
    instructions: [agent.instructions, ...constraints].join("\n\n"),
    tools: Array.from(agent.tools.values(), (tool) => tool.spec),
    outputSchema: agent.output.jsonSchema,
    transcript: [...history.messages, ...transcriptOf(journal.events)],
    sessionKey:
      request.sessionId && digest(request.tenantId, request.sharedSession ? null : request.actorId, request.sessionId),
    previousReference
  }
}

/** Records a change of provider, within the run or since the session's last one. */
const noteMigration = <R>(
  { journal, provider: { manifest } }: Activation<R>,
  history: History,
  starting: boolean
): void => {
  const before = starting ? history.previous : journal.state
  if (before === undefined || before.manifest.provider === manifest.provider) return
  const native = droppedFor(manifest.provider, [...history.messages, ...transcriptOf(journal.events)])
  const dropped = before.reference === undefined ? native : [...native, { what: "resume reference", count: 1 }]
  journal.stage({ kind: "run.migrated", data: { from: before.manifest.provider, manifest, dropped } })
}

const checkpointOf = <R>({ journal: { key, state, events } }: Activation<R>): Checkpoint => {
  const sequence = events.findLast((event) => event.kind === "run.paused")?.sequence ?? 0
  const { reference, manifest } = state
  return { checkpointId: checkpointIdOf(key, sequence), ...key, sequence, provider: manifest.provider, reference }
}

/** How a terminal event ends the activation. Nothing means that the output was rejected, and may be repaired. */
const conclude = <R>(exchange: Exchange<R>, terminal: Terminal): Effect.Effect<Stop | undefined> => {
  const { activation } = exchange
  const { agent, journal, limits } = activation
  const { extensions } = terminal
  if (terminal.kind === "run.failed") {
    const { error } = terminal.data
    const response = journal.state.lastResponse
    const cutByBudget = error._tag === "ModelError" && error.reason === "length" && response?.finishReason === "length"
    if (cutByBudget && response.cappedBy) return Effect.succeed(limited(response.cappedBy))
    return Effect.succeed(failed({ ...error, message: clip(error.message) }, extensions))
  }
  if (terminal.kind === "run.suspended") {
    if (exchange.pausing) return Effect.succeed(new Stop({ kind: "run.paused", data: terminal.data, extensions }))
    return Effect.succeed(violated("illegal_transition", "The provider suspended with nothing to wait for", terminal))
  }
  const fault = exchange.pausing
    ? "The provider completed after it was told to suspend"
    : journal.faultIn({ kind: "run.completed", data: { output: null } })?.message
  if (fault) return Effect.succeed(violated("illegal_transition", fault, terminal))
  return Effect.map(Effect.either(agent.output.check(terminal.data.output)), (checked) => {
    if (Either.isRight(checked)) {
      return new Stop({ kind: "run.completed", data: { ...terminal.data, output: checked.right.json }, extensions })
    }
    if (journal.state.rejectedOutputs >= limits.maxOutputRepairs) {
      return failed(
        { _tag: "InvalidOutput", message: `The output does not fit its schema: ${checked.left}` },
        extensions
      )
    }
    journal.stage({ kind: "output.rejected", data: { reason: checked.left }, extensions })
    return undefined
  })
}

/** Talks to the provider until the run pauses or ends. It always fails: with a `Stop`, if all went well. */
export const converse: <R>(activation: Activation<R>) => Effect.Effect<never, Halt, R> = Effect.fnUntraced(
  function* (activation) {
    const { agent, journal, provider } = activation
    const starting = journal.state.length === 1
    if (!starting) {
      yield* reconcileAll(agent, journal)
      yield* unlessCancelled(journal)
      if (pendingOf(journal.state).length > 0) return yield* Effect.fail(new Stop({ kind: "run.paused", data: {} }))
    }
    const room = {
      window: yield* windowOf(provider.models),
      overhead: textTokens(agent.instructions + JSON.stringify(Array.from(agent.tools.values(), (tool) => tool.spec)))
    }
    let history = yield* historyOf(journal, room)
    if (history.cut) journal.stage({ kind: "history.cut", data: history.cut })
    noteMigration(activation, history, starting)

    const { previous } = history
    const continues = previous?.succeeded && previous.manifest.provider === provider.manifest.provider
    let previousReference = continues ? previous.reference : undefined
    let checkpoint = starting ? undefined : checkpointOf(activation)
    while (true) {
      const input = inputFor(activation, history, previousReference)
      activation.promptTokens =
        textTokens(input.instructions + JSON.stringify(input.tools)) + messagesTokens(input.transcript)
      const exchange = new Exchange(activation)
      const events = checkpoint
        ? provider.resume(checkpoint, input, exchange.host)
        : provider.stream(input, exchange.host)
      const terminal = yield* Effect.catchTags(exchange.consume(events), {
        ModelError: (error) => Effect.fail(failed(toModelFailure(error))),
        ProviderError: ({ message, extensions }) => Effect.fail(failed({ _tag: "ProviderError", message, extensions }))
      })
      if (
        terminal.kind === "run.failed" &&
        terminal.data.error._tag === "ModelError" &&
        terminal.data.error.reason === "context_length"
      ) {
        history = yield* historyOf(journal, room)
        if (history.cut) {
          journal.stage({ kind: "history.cut", data: history.cut })
          checkpoint = previousReference = undefined
          continue
        }
      }
      const stop = oversized(activation, JSON.stringify(terminal)) ?? (yield* conclude(exchange, terminal))
      if (stop) return yield* Effect.fail(stop)
      checkpoint = undefined
      previousReference = terminal.kind === "run.completed" ? terminal.data.reference : undefined
    }
  }
)
