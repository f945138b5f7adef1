import * as Effect from "effect/Effect"
import { clip } from "../contract/describe.js"
import { textTokens } from "../contract/estimate.js"
import { canonicalJson, isJson } from "../contract/Json.js"
import type { ProposedCall } from "../contract/Message.js"
import type { LifecycleViolation } from "../contract/RunFailure.js"
import { toolResultText } from "../contract/Tool.js"
import { stopBeforeTool } from "../lifecycle/budget.js"
import { nextCallId } from "../lifecycle/calls.js"
import { pendingOf } from "../lifecycle/pending.js"
import { type Call, isWriting } from "../lifecycle/State.js"
import type { Results, Suspend } from "../provider/Provider.js"
import { type Activation, commit, type Halt, limited } from "./Activation.js"
import { callOf, effectOf, finish } from "./calls.js"
import { clear } from "./clearance.js"
import { type Cleared, reconcile, runReads, runWrite, stageStart } from "./execute.js"
import type { Journal } from "./journal/Journal.js"
import type { ResolvedLimits } from "./settings.js"

const MAX_NAME_LENGTH = 256

const unusable = ({ input, rawInput }: ProposedCall, limits: ResolvedLimits): string | undefined => {
  if (rawInput !== undefined)
    return `the arguments are not valid JSON, or are nested too deeply: ${clip(rawInput, 200)}`
  if (!isJson(input, limits.maxJsonDepth)) return `the input is nested more than ${limits.maxJsonDepth} deep`
  if (Buffer.byteLength(JSON.stringify(input)) <= limits.maxToolInputBytes) return undefined
  return `the input is larger than ${limits.maxToolInputBytes} bytes`
}

/** The recorded call that a proposal repeats, or else a new one. Models reuse ids, so an id alone proves nothing. */
export const admit = <R>(
  { agent, journal, limits, claimed }: Activation<R>,
  proposal: ProposedCall,
  nested: boolean | undefined
): string | LifecycleViolation => {
  const fault = unusable(proposal, limits)
  const tool = clip(proposal.name, MAX_NAME_LENGTH)
  const input = fault ? null : proposal.input
  const native = proposal.native && true
  const repeats = (call: Call): boolean =>
    !claimed.has(call.callId) &&
    call.providerCallId === proposal.id &&
    call.tool === tool &&
    call.native === native &&
    canonicalJson(call.input) === canonicalJson(input)
  const recorded = journal.state.calls.find(repeats)
  const callId = recorded?.callId ?? nextCallId(journal.state)
  claimed.add(callId)
  if (recorded) return callId

  const effect = proposal.native?.effect ?? agent.tools.get(tool)?.spec.effect
  const data = { callId, tool, providerCallId: proposal.id, input, effect, native, nested: nested || undefined }
  // The response that held the call has its extensions already, unless the provider runs the call itself.
  const extensions = native ? proposal.extensions : undefined
  const violation = journal.stageBody(journal.encode({ kind: "tool.proposed", data, extensions }))
  if (violation) return violation
  if (fault) finish(journal, data, { status: "failed", reason: fault })
  return callId
}

/** Answers the calls that a provider has moved on from without asking about them again. */
export const closeForgottenCalls = (journal: Journal): void => {
  for (const call of journal.state.calls) {
    const { stage } = call
    if (stage._tag === "Refused") finish(journal, call, { status: "denied", reason: stage.reason })
    else if (
      stage._tag === "Proposed" ||
      stage._tag === "Cleared" ||
      (stage._tag === "Started" && !isWriting(call) && (!call.native || call.nested))
    ) {
      finish(journal, call, { status: "failed", reason: "the provider did not ask for this call again" })
    }
  }
}

const waits = ({ stage }: Call): boolean => stage._tag === "Waiting" || stage._tag === "Uncertain"

const gateReads: <R>(activation: Activation<R>, callIds: ReadonlyArray<string>) => Effect.Effect<void, Halt, R> =
  Effect.fnUntraced(function* <R>(activation: Activation<R>, callIds: ReadonlyArray<string>) {
    const { journal } = activation
    const reads: Array<Cleared<R>> = []
    for (const callId of callIds) {
      // Where the budget ends within a batch, the reads that fit still run, and the next pass stops the run.
      if (reads.length > 0 && stopBeforeTool(journal.state.started.budget, journal.state.usage)) {
        yield* runReads(activation, reads.splice(0))
      }
      const read = yield* clear(activation, callId, false)
      if (read === undefined) continue
      stageStart(journal, read)
      reads.push(read)
    }
    if (reads.length > 0) yield* runReads(activation, reads)
  })

const gateWrite: <R>(activation: Activation<R>, write: Cleared<R>) => Effect.Effect<void, Halt, R> = Effect.fnUntraced(
  function* (activation, write) {
    const { agent, journal } = activation
    const { callId } = write.call
    yield* runWrite(activation, write, write.effect === "idempotent")
    const again = isWriting(callOf(journal, callId)) && (yield* clear(activation, callId, false))
    if (again) yield* runWrite(activation, again, false)
    // A result can share its commit with whatever starts next. An uncertain end must not wait for `reconcile`.
    if (callOf(journal, callId).stage._tag === "Finished") return activation.commitSoon()
    yield* commit(activation)
    yield* reconcile(agent, journal, callId)
  }
)

/** Decides and runs one batch of admitted calls: reads together, then writes one by one, then native calls. */
export const gate: <R>(
  activation: Activation<R>,
  callIds: ReadonlyArray<string>
) => Effect.Effect<Results | Suspend, Halt, R> = Effect.fnUntraced(function* <R>(
  activation: Activation<R>,
  callIds: ReadonlyArray<string>
) {
  const { agent, journal } = activation
  const isOwnRead = (call: Call): boolean => !call.native && effectOf(agent, call) === "read"
  const reads = callIds.filter((callId) => isOwnRead(callOf(journal, callId)))
  if (reads.length > 0) yield* gateReads(activation, reads)

  const natives: Array<Cleared<R>> = []
  // A native write may have turned uncertain since its own batch.
  let held = journal.state.calls.some((call) => call.stage._tag === "Uncertain")
  for (const callId of callIds) {
    const cleared = isOwnRead(callOf(journal, callId)) ? undefined : yield* clear(activation, callId, held)
    if (cleared?.tool) yield* gateWrite(activation, cleared)
    else if (cleared) natives.push(cleared)
    held ||= waits(callOf(journal, callId))
  }

  const results: Array<Results["results"][number]> = []
  for (const callId of callIds) {
    const { stage } = callOf(journal, callId)
    if (stage._tag === "Finished") results.push(stage.result)
    else if (natives.some(({ call }) => call.callId === callId)) results.push({ status: "granted" })
  }
  if (results.length < callIds.length || pendingOf(journal.state).length > 0) return { _tag: "Suspend" } as const

  const { budget } = journal.state.started
  const newCalls = natives.filter(({ call }) => call.attempts === 0).length
  if (newCalls > 0 && journal.state.usage.toolCalls + newCalls > (budget.maxToolCalls ?? Number.POSITIVE_INFINITY)) {
    return yield* Effect.fail(limited("max_tool_calls"))
  }
  for (const native of natives) stageStart(journal, native)
  if (natives.length > 0) yield* commit(activation)
  for (const result of results) {
    if (result.status !== "granted") activation.promptTokens += textTokens(toolResultText(result))
  }
  return { _tag: "Results", results } as const
})
