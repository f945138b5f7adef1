import * as Either from "effect/Either"
import type { Draft } from "../contract/AgentEvent.js"
import { clip } from "../contract/describe.js"
import { canonicalJson, isJson } from "../contract/Json.js"
import type { ProposedCall } from "../contract/Message.js"
import type { ToolResult } from "../contract/Tool.js"
import { callIdAt, placeOf } from "../lifecycle/ids.js"
import { pendingOf } from "../lifecycle/pending.js"
import { type Call, isWriting, type State } from "../lifecycle/State.js"
import { driveChildren } from "../teams/plan.js"
import { currentAttempt, planCall, reconcileNext, start } from "./calls.js"
import { completion, effectOf, finish, roleOf } from "./drafts.js"
import { limited } from "./endings.js"
import { type FactOf, isEnding, type Known, type Move, type Plan, type Setup } from "./types.js"

type Batch = FactOf<"tools.proposed">

const MAX_NAME_LENGTH = 256

const faultIn = (
  { input, rawInput }: ProposedCall,
  { limits, holdsSecret }: Pick<Setup, "limits" | "holdsSecret">
): string | undefined => {
  if (rawInput !== undefined) {
    const causes =
      "are not valid JSON, are nested too deeply, or hold a number too long to keep exactly, which has to be sent as a string"
    return `the arguments ${causes}: ${clip(rawInput, 200)}`
  }
  if (!isJson(input, limits.maxJsonDepth)) return `the input is nested more than ${limits.maxJsonDepth} deep`
  if (Buffer.byteLength(JSON.stringify(input)) > limits.maxToolInputBytes)
    return `the input is larger than ${limits.maxToolInputBytes} bytes`
  // What runs is what is recorded.
  return holdsSecret?.(input) ? "the input holds text that is redacted here, so it cannot be recorded" : undefined
}

/** For each proposal, the recorded call that it repeats, or else a new id. Models reuse ids, so theirs prove nothing. */
const match = ({ limits }: Setup, state: State, known: Known, { data }: Batch): Array<string> => {
  const unmatched = state.calls.filter(({ callId }) => known.unmatched.has(callId))
  let count = state.callCount
  return data.calls.map((proposal) => {
    const index = unmatched.findIndex(
      (call) =>
        call.providerCallId === proposal.id &&
        call.tool === clip(proposal.name, MAX_NAME_LENGTH) &&
        call.native === (proposal.native && true) &&
        canonicalJson(call.input) === canonicalJson(faultIn(proposal, { limits }) ? null : proposal.input)
    )
    return (index !== -1 && unmatched.splice(index, 1)[0]?.callId) || callIdAt(++count)
  })
}

/** Gives each proposal of a batch its call, and records the new ones. Nothing means that this is done. */
export const admit = (setup: Setup, state: State, known: Known, batch: Batch): Plan | undefined => {
  const { callIds } = batch
  if (callIds === undefined) return { next: { _tag: "Match", of: batch, callIds: match(setup, state, known, batch) } }
  // Its new calls are recorded together, and would have the next ids.
  if (!callIds.has(callIdAt(state.callCount + 1))) return undefined
  const drafts: Array<Draft> = []
  for (const [index, callId] of [...callIds].entries()) {
    const proposal = batch.data.calls[index]
    if (proposal === undefined || placeOf(callId) <= state.callCount) continue
    const fault = faultIn(proposal, setup)
    const tool = clip(proposal.name, MAX_NAME_LENGTH)
    const data = {
      callId,
      tool,
      providerCallId: proposal.id,
      input: fault ? null : proposal.input,
      effect: proposal.native?.effect ?? setup.tools.get(tool)?.spec.effect,
      native: proposal.native && true,
      nested: batch.data.nested || undefined
    }
    // The response that held the call has its extensions already, unless the provider runs the call itself.
    drafts.push({ kind: "tool.proposed", data, extensions: proposal.native && proposal.extensions })
    if (fault) drafts.push(completion(data, { status: "failed", reason: fault }))
  }
  return { drafts, quotes: true }
}

const waits = ({ stage }: Call): boolean => ["Waiting", "Awaiting", "Uncertain"].includes(stage._tag)

/**
 * Decides and runs a batch: reads together, writes one by one, subagents together, a handoff, and then native calls.
 * Nothing means that it waits.
 */
export const planBatch = (
  setup: Setup,
  state: State,
  known: Known,
  batch: Batch,
  callIds: ReadonlySet<string>,
  now: number
): Move | undefined => {
  const open = state.calls.filter(({ callId, stage }) => stage._tag !== "Finished" && callIds.has(callId))
  const subagents = open.filter((call) => roleOf(setup, call)?.kind === "subagent")
  const handoffs = open.filter((call) => roleOf(setup, call)?.kind === "handoff")
  const calls = open.filter((call) => !subagents.includes(call) && !handoffs.includes(call))
  const isOwnRead = (call: Call): boolean => !call.native && effectOf(setup, call) === "read"

  const started: Array<string> = []
  for (const call of calls.filter(isOwnRead)) {
    const move = planCall(setup, state, known, call, false, now)
    // Where the budget ends within a batch, the reads that fit still run.
    if (move && isEnding(move) && started.length > 0) break
    if (move) return move
    if (call.stage._tag === "Started") started.push(call.callId)
  }
  if (started.length > 0) return { save: "now", next: { _tag: "RunTools", callIds: started } }

  // A native write may have turned uncertain since its own batch. An answer may change the model's mind.
  let held = state.calls.some(
    ({ stage, wait }) => stage._tag === "Uncertain" || (stage._tag === "Awaiting" && wait?.kind === "question")
  )
  const next = (call: Call): Move | undefined =>
    reconcileNext([call], known) ?? planCall(setup, state, known, call, held, now)
  for (const call of calls) {
    if (isOwnRead(call)) continue
    const move = next(call)
    if (move) return move
    held ||= waits(call)
  }
  for (const call of subagents) {
    const move = next(call)
    if (move) return move
  }
  const driving = driveChildren(state, known)
  if (driving) return driving
  for (const call of pendingOf(state).length === 0 ? handoffs : []) {
    const move = next(call)
    if (move) return move
  }
  return pendingOf(state).length > 0 ? undefined : answer(setup, state, known, batch, callIds)
}

/** Gives the provider its results, and with them leave to run its native calls. */
const answer = (
  setup: Setup,
  state: State,
  known: Known,
  batch: Batch,
  callIds: ReadonlySet<string>
): Move | undefined => {
  const byId = new Map(state.calls.map((call) => [call.callId, call]))
  const results: Array<ToolResult | { readonly status: "granted" }> = []
  const drafts: Array<Draft> = []
  let toolCalls = state.usage.toolCalls
  for (const callId of callIds) {
    const call = byId.get(callId)
    if (call === undefined) return undefined
    if (call.stage._tag === "Finished") {
      results.push(call.stage.result)
      continue
    }
    // After a conflict a batch is decided again, but a provider that was told to suspend would not hear of a grant.
    const ruling = call.stage._tag === "Cleared" && !batch.answered && currentAttempt(known, call)?.ruling
    if (!ruling || Either.isLeft(ruling)) return undefined
    results.push({ status: "granted" })
    drafts.push(start(setup, call, ruling.right))
    if (call.attempts === 0 && ++toolCalls > (state.started.budget.maxToolCalls ?? toolCalls))
      return limited("max_tool_calls")
  }
  const save = drafts.length > 0 ? "now" : undefined
  return { drafts, save, takesFact: true, next: { _tag: "GiveResults", sequence: batch.sequence, results } }
}

/** Answers the calls that a provider has moved on from without asking about them again. */
export const closeForgotten = (state: State): Array<Draft> =>
  state.calls.flatMap((call) => {
    const { stage } = call
    if (stage._tag === "Refused") return finish(state, call, { status: "denied", reason: stage.reason })
    const isForgotten =
      stage._tag === "Proposed" ||
      stage._tag === "Cleared" ||
      (stage._tag === "Started" && !isWriting(call) && (!call.native || call.nested))
    return isForgotten
      ? finish(state, call, { status: "failed", reason: "the provider did not ask for this call again" })
      : []
  })
