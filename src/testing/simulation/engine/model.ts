import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Logger from "effect/Logger"
import * as LogLevel from "effect/LogLevel"
import { requesterOf } from "../../../agent/services.js"
import { knownCapabilities, nameOf } from "../../../contract/Capability.js"
import { isCutOff, type Message } from "../../../contract/Message.js"
import { approved, type ModelCall } from "../../../contract/ModelAdapter.js"
import { ModelError } from "../../../contract/ModelError.js"
import { transcriptOf } from "../../../lifecycle/transcript.js"
import { fold } from "../../../lifecycle/transition.js"
import { modelProvider } from "../../../model/layerModel.js"
import { type Single, singles } from "../../../model/Model.js"
import type { Input, Service as Provider } from "../../../provider/Provider.js"
import { reachableFrom, subagentOf, teamOf } from "../../../teams/team.js"
import * as FakeProvider from "../../FakeProvider.js"
import { checkPrompt } from "../invariants/messages.js"
import { callsOf, labelOf, type PlannedCall, type PlannedTurn, turnOf } from "../Plan.js"
import { finalTurnOf } from "../search/finalTurn.js"
import { atEdge } from "./edge.js"
import { attempt } from "./effects.js"
import type { Link } from "./Link.js"
import type { Process } from "./Process.js"
import type { Subject, World } from "./World.js"

export const MODEL = "simulated"

/** The conversation of one run and those that it continues, without the session's earlier ones. */
const sinceTask = (prompt: ReadonlyArray<Message>, task: string): ReadonlyArray<Message> => {
  const isTask = (message: Message): boolean =>
    message.role === "user" && message.content.some((part) => part.type === "text" && part.text === task)
  return prompt.slice(prompt.findLastIndex(isTask) + 1)
}

/** The harness asks for a summary under the run's id, with a task of its own. */
const isAbout = ({ journal: [first] }: Link, { request }: Input): boolean =>
  first?.kind === "run.started" && first.data.request.task === request.task

/** A response that a host has settled is on record before a guard can stop it. */
const turnsActedOn = ({ journal }: Link): number => {
  const isStopped = journal.some(
    ({ kind, data }) => kind === "guard.decided" && data.subject === "output" && data.verdict === "stop"
  )
  const responses = journal.flatMap(({ kind, data }) => (kind === "model.completed" ? data : []))
  return (isStopped ? responses.slice(0, -1) : responses).filter(
    ({ finishReason, output }) => !isCutOff(finishReason) && output.some(({ type }) => type === "tool-call")
  ).length
}

const withEdgesFound = (world: World, link: Link, agent: Subject, turn: PlannedTurn): Effect.Effect<PlannedTurn> => {
  if (!turn.calls?.some(({ edge }) => edge)) return Effect.succeed(turn)
  const { env, time } = world.setting
  const { started, usage } = Either.getOrThrow(fold(link.journal))
  const facts = { ...requesterOf(started.request), usage, origins: () => [] }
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
const runGranted = (process: Process, link: Link, { prompt }: ModelCall): Effect.Effect<unknown, unknown> => {
  const last = prompt.at(-1)
  return Effect.forEach(last?.role === "tool" ? last.content : [], ({ id, name, result }) => {
    const proposal = link.journal
      .slice(0, process.committed.get(link))
      .findLast((event) => event.kind === "tool.proposed" && event.data.providerCallId === id)
    if (result !== approved || proposal?.kind !== "tool.proposed") return Effect.void
    return attempt(process, { link, callId: proposal.data.callId, tool: name, effect: "write", said: {} }, Effect.void)
  })
}

/** The agent that a run was started with. */
const firstAgentOf = (root: Subject, { parent, key }: Link): Subject => {
  if (parent === undefined) return root
  const above = firstAgentOf(root, parent)
  let holder: Subject | undefined = above
  for (const { kind, data } of parent.journal) {
    if (kind === "run.started" && data.handedTo) holder = teamOf(above).get(data.handedTo)
    if (kind === "agent.changed") holder = teamOf(above).get(data.to)
    const tool = kind === "child.reserved" && data.runId === key.runId && holder?.tools.get(data.tool)
    if (tool) return subagentOf(tool) ?? above
  }
  return above
}

/** The plan's scripts behind the real tool loop. It claims whatever the agents and the request require. */
export const providerIn = (process: Process, root: Subject): Provider => {
  const { world } = process
  const { request, wrapProvider } = world.setting
  const required = reachableFrom(root).flatMap(({ requires }) => requires)
  const capabilities = [...knownCapabilities, ...required, ...(request.requires ?? []).map(nameOf)]
  const modelFor = (turn: PlannedTurn) =>
    FakeProvider.model(() => turn, { provider: "simulation", model: { id: MODEL }, capabilities })

  const callFor =
    (input: Input): Single<never>["call"] =>
    (question, onDeltas) =>
      Effect.gen(function* () {
        const link = world.linkOf(input.request.runId)
        const { under, script } = link
        const first = firstAgentOf(root, link)
        const step = link.steps + 1
        const calls = Array.from({ length: link.callCount }, (_, index) => ({ under, step, call: index + 1 }))
        yield* Effect.orDie(process.cross("model_call", [{ under, step }, ...calls], "as it calls the model"))
        link.modelCalls++
        if (process.findsModelDown)
          return yield* new ModelError({ reason: "server", message: "the model is down, as planned", retryable: true })
        yield* Effect.orDie(runGranted(process, link, question))
        if (!isAbout(link, input)) return yield* singles(modelFor({ text: "A summary." }))[0].call(question, onDeltas)
        const agent = teamOf(first).get(input.agent) ?? first
        const committed = process.committed.get(link) ?? 0
        // Where a summary may stand for earlier turns, only the journal has them all.
        const whole = agent.context ? transcriptOf(link.journal.slice(0, committed)) : question.prompt
        const since = sinceTask(whole, input.request.task)
        checkPrompt(world, link, committed, since)
        // The prompt alone says which turn is next, so a harness that lost a response would be given it twice.
        const index = since.filter(({ role }) => role === "assistant").length
        const known = link.earlier.reduce((turns, one) => turns + turnsActedOn(one), 0)
        world.demand(index >= known, "a successor has lost part of the conversation")
        const turn = yield* withEdgesFound(world, link, agent, turnOf(script[index] ?? finalTurnOf(first.output)))
        const before = callsOf(script.slice(0, index)).length
        for (const [at, call] of (turn.calls ?? []).entries()) world.played.set(labelOf(under, before + at + 1), call)
        const answer = yield* singles(modelFor({ ...turn, deferred: undefined }))[0].call(question, onDeltas)
        // The host finds a deferred answer in the reference.
        return turn.deferred === undefined ? answer : { type: "deferred", reference: JSON.stringify(answer) }
      })

  const base = modelFor({})
  // With no services of its own, it tries out the rules with those that the run gives them.
  const calling = (call: Single<never>["call"]): Provider =>
    Effect.runSync(modelProvider({ ...singles(base)[0], pipe: base.pipe, call }))
  return wrapProvider({
    ...calling(singles(base)[0].call),
    stream: (input, host) => calling(callFor(input)).stream(input, host),
    resume: (checkpoint, input, host) => calling(callFor(input)).resume(checkpoint, input, host)
  })
}
