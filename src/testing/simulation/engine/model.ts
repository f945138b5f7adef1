import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Logger from "effect/Logger"
import * as LogLevel from "effect/LogLevel"
import { requesterOf } from "../../../agent/services.js"
import { knownCapabilities, nameOf } from "../../../contract/Capability.js"
import { isCutOff, type Message } from "../../../contract/Message.js"
import { approved, type ModelCall } from "../../../contract/ModelAdapter.js"
import { ModelError } from "../../../contract/ModelError.js"
import { fold } from "../../../lifecycle/transition.js"
import { modelProvider } from "../../../model/layerModel.js"
import { type Single, singles } from "../../../model/Model.js"
import type { Service as Provider } from "../../../provider/Provider.js"
import * as FakeProvider from "../../FakeProvider.js"
import { type PlannedCall, type PlannedTurn, turnOf } from "../Plan.js"
import { finalTurnOf } from "../search/finalTurn.js"
import { atEdge } from "./edge.js"
import { attempt } from "./effects.js"
import type { Link } from "./Link.js"
import type { Process } from "./Process.js"
import type { Subject } from "./World.js"

export const MODEL = "simulated"

/** The prompt alone says which turn is next, so a harness that lost a response would be given it twice. */
const turnIn = (prompt: ReadonlyArray<Message>, task: string): number => {
  const isTask = (message: Message): boolean =>
    message.role === "user" && message.content.some((part) => part.type === "text" && part.text === task)
  return prompt.slice(prompt.findLastIndex(isTask) + 1).filter(({ role }) => role === "assistant").length
}

const turnsActedOn = ({ journal }: Link): number =>
  journal.filter(
    ({ kind, data }) =>
      kind === "model.completed" && !isCutOff(data.finishReason) && data.output.some(({ type }) => type === "tool-call")
  ).length

const withEdgesFound = ({ world, link }: Process, agent: Subject, turn: PlannedTurn): Effect.Effect<PlannedTurn> => {
  if (!turn.calls?.some(({ edge }) => edge)) return Effect.succeed(turn)
  const { env, time } = world.setting
  const { started, usage } = Either.getOrThrow(fold(link.journal))
  const facts = { ...requesterOf(started.request), usage }
  const found = (call: PlannedCall): Effect.Effect<PlannedCall> =>
    call.edge === undefined
      ? Effect.succeed(call)
      : time.allow(atEdge(agent, call, facts)).pipe(
          Effect.timeout(env.limits.ruleTimeout),
          Effect.orElseSucceed(() => call)
        )
  return Effect.forEach(turn.calls, found).pipe(
    Logger.withMinimumLogLevel(LogLevel.None),
    Effect.map((calls) => ({ ...turn, calls }))
  )
}

/** A provider runs its own tools when a request tells it that they have been granted. */
const runGranted = (process: Process, { prompt }: ModelCall): Effect.Effect<unknown, unknown> => {
  const last = prompt.at(-1)
  return Effect.forEach(last?.role === "tool" ? last.content : [], ({ id, name, result }) => {
    const proposal = process.link.journal
      .slice(0, process.committed)
      .findLast((event) => event.kind === "tool.proposed" && event.data.providerCallId === id)
    if (result !== approved || proposal?.kind !== "tool.proposed") return Effect.void
    return attempt(process, { callId: proposal.data.callId, tool: name, effect: "write", key: undefined }, Effect.void)
  })
}

/** The plan's script behind the real tool loop. It claims whatever the agent and the request require. */
export const providerIn = (process: Process, agent: Subject): Effect.Effect<Provider> => {
  const { world, link } = process
  const { plan, request, wrapProvider } = world.setting
  const capabilities = [...knownCapabilities, ...agent.requires, ...(request.requires ?? []).map(nameOf)]
  const modelFor = (turn: PlannedTurn) =>
    FakeProvider.model(() => turn, { provider: "simulation", model: { id: MODEL }, capabilities })

  const call: Single<never>["call"] = (question, onDeltas) =>
    Effect.gen(function* () {
      const step = link.steps + 1
      const marks = [{ step }, ...Array.from({ length: link.callCount }, (_, index) => ({ step, call: index + 1 }))]
      yield* Effect.orDie(process.cross("model_call", marks, "as it calls the model"))
      link.modelCalls++
      if (process.findsModelDown)
        return yield* new ModelError({ reason: "server", message: "the model is down, as planned", retryable: true })
      yield* Effect.orDie(runGranted(process, question))
      const index = turnIn(question.prompt, request.task)
      const known = link.earlier.reduce((turns, one) => turns + turnsActedOn(one), 0)
      world.demand(index >= known, "a successor has lost part of the conversation")
      const turn = yield* withEdgesFound(process, agent, turnOf(plan.script[index] ?? finalTurnOf(agent.output)))
      world.played.set(index, turn)
      const answer = yield* singles(modelFor({ ...turn, deferred: undefined }))[0].call(question, onDeltas)
      // The host finds a deferred answer in the reference.
      return turn.deferred === undefined ? answer : { type: "deferred", reference: JSON.stringify(answer) }
    })

  const base = modelFor({})
  // With no services of its own, it tries out the rules with those that the run gives them.
  return modelProvider({ ...singles(base)[0], pipe: base.pipe, call }).pipe(
    Effect.mapInputContext((_: Context.Context<never>) => Context.empty()),
    Effect.map(wrapProvider)
  )
}
