import * as Either from "effect/Either"
import { askBeforeEdit, askFor, unmetDemand, voidApproval } from "../approvals/plan.js"
import type { Draft } from "../contract/AgentEvent.js"
import { clip } from "../contract/describe.js"
import { canonicalJson } from "../contract/Json.js"
import type { ToolResult } from "../contract/Tool.js"
import { stopBeforeTool } from "../lifecycle/budget.js"
import { digest } from "../lifecycle/digest.js"
import { idempotencyKeyOf } from "../lifecycle/ids.js"
import { type Call, inputOf, isWriting, type State } from "../lifecycle/State.js"
import { takesOf } from "../quotas/plan.js"
import { handOff, pastLimit, reserveChild } from "../teams/plan.js"
import { openWait } from "../waits/plan.js"
import { confirm, effectOf, finish, markUncertain, roleOf } from "./drafts.js"
import { limited, violated } from "./endings.js"
import { completedWith } from "./results.js"
import type { Attempt, FactOf, Known, Move, Plan, Ruling, Setup } from "./types.js"
import { weigh } from "./verdicts.js"

/** This owner's attempt, if the call's latest decision rests on it. */
export const currentAttempt = (known: Known, call: Call): Attempt | undefined => {
  const attempt = known.attempts.get(call.callId)
  return attempt?.decisions === call.decisions - 1 ? attempt : undefined
}

const doubt = ({ identity }: Setup, state: State, call: Call, reason: string): Plan => ({
  drafts: markUncertain(identity, state.length, [call], reason),
  save: "now"
})

/**
 * Takes a call one move through validation, budget, policy and approval, up to its start. A `held` call stands behind
 * one that waits: it may ask, so that one pause gathers every ask, but nothing else is decided yet.
 */
export const planCall = (
  setup: Setup,
  state: State,
  known: Known,
  call: Call,
  held: boolean,
  now: number
): Move | undefined => {
  const { callId, tool, stage, approval } = call
  if (stage._tag === "Refused") return { drafts: [finish(state, call, { status: "denied", reason: stage.reason })] }
  if (stage._tag !== "Proposed" && stage._tag !== "Cleared" && stage._tag !== "Started") return undefined
  if (held && (approval || stage._tag !== "Proposed")) return undefined
  const current = stage._tag === "Proposed" ? undefined : currentAttempt(known, call)
  if (current && current.end === undefined) return undefined

  const effect = effectOf(setup, call)
  const attempt = known.attempts.get(callId)
  if (attempt?.decisions !== call.decisions || attempt.toolCalls !== state.usage.toolCalls) {
    return { next: { _tag: "Judge", callId, effect, again: current !== undefined } }
  }
  // An earlier attempt may have taken effect, so "failed" or "denied" could be untrue.
  const attempted = isWriting(call)
  if (Either.isLeft(attempt.ruling)) {
    const reason = attempt.ruling.left
    if (attempted) return doubt(setup, state, call, `it cannot be repeated: ${reason}`)
    const again = askBeforeEdit(setup.identity, state, call, reason)
    const voided = stage._tag === "Proposed" ? voidApproval(call, "tool_changed") : []
    return { drafts: again ?? [...voided, finish(state, call, { status: "failed", reason })] }
  }
  const ruling = attempt.ruling.right
  const { json, summary, valueDigest } = ruling
  const { origins } = ruling.verdict
  const { verdict, rule, reason, demands } = weigh(setup, state, call, ruling)
  if (held && verdict !== "ask") return undefined

  const stopReason = verdict !== "deny" && call.attempts === 0 && stopBeforeTool(state.started.budget, state.usage)
  if (stopReason) return held ? undefined : limited(stopReason)

  const spec = call.native ? undefined : setup.tools.get(tool)?.spec
  const toolDigest = approval || verdict === "ask" ? digest(spec ?? tool, effect) : ""
  const unmet = toolDigest ? unmetDemand(state, call, demands, { ...ruling, toolDigest, now }) : undefined
  if (attempted && (unmet || verdict === "deny")) {
    return doubt(setup, state, call, "it was started, and policy or the tool has changed since")
  }
  const decided: Draft = { kind: "policy.decided", data: { callId, tool, verdict, rule, reason, summary, origins } }
  if (verdict === "deny") return { drafts: [decided] }
  if (unmet) {
    const { lapse, ...terms } = unmet
    const ask = { input: json, ...terms, toolDigest, summary, valueDigest, origins }
    return { drafts: [decided, ...askFor(setup.identity, state.length + 1, call, lapse, ask)] }
  }
  // A native call starts with the answer to its whole batch.
  return call.native ? { drafts: [decided] } : launch(setup, state, call, ruling, decided, now)
}

/** Starts a call that is cleared. A read runs with the reads beside it, and a child with its siblings. */
const launch = (setup: Setup, state: State, call: Call, ruling: Ruling, decided: Draft, now: number): Move => {
  const drafts = [decided, start(setup, call, ruling)]
  const role = roleOf(setup, call)
  const ending = role && pastLimit(setup, state, role)
  if (ending) return ending
  if (role?.kind === "subagent") return { drafts: [...drafts, reserveChild(setup, state, call, role, ruling)] }
  if (role?.kind === "handoff") return { drafts: [...drafts, ...handOff(setup, state, call, role.to)] }
  if (role) drafts.push(openWait(setup.identity, state, call, role, ruling, now))
  if (effectOf(setup, call) === "read") return { drafts }
  return { drafts, save: "now", next: { _tag: "RunTools", callIds: [call.callId] } }
}

export const start = (setup: Setup, call: Call, ruling: Ruling): Draft => {
  const { callId, tool } = call
  const { json } = ruling
  const effect = effectOf(setup, call)
  const isRead = effect === "read"
  // A schema's defaults may differ each time, and another attempt must be the same call.
  const input = isRead || canonicalJson(json) === canonicalJson(inputOf(call)) ? undefined : json
  const idempotencyKey = isRead ? undefined : idempotencyKeyOf(setup.identity, call)
  return { kind: "tool.started", data: { callId, tool, effect, idempotencyKey, input, takes: takesOf(ruling) } }
}

/** Records how a tool ended, or what its `reconcile` found, for the first call of which that is known. */
export const recordEnds = (setup: Setup, state: State, known: Known): Plan | undefined => {
  for (const call of state.calls) {
    const { stage } = call
    const found = stage._tag === "Uncertain" && known.reconciled.get(stage.pendingId)
    if (found) return { drafts: confirm(call, stage.pendingId, found), save: "soon" }
    const { end, again = false } = (stage._tag === "Started" && currentAttempt(known, call)) || {}
    if (end === undefined) continue
    if (call.wait && end.status === "completed") {
      const { callId, tool, pendingId } = call.wait
      return { drafts: [{ kind: "wait.began", data: { callId, tool, pendingId } }], save: "soon" }
    }
    if (call.effect === "read") return { drafts: [finish(state, call, asRead(end))] }
    // A rejection speaks only for its own attempt.
    if (end.status === "completed" || (end.status === "failed" && call.attempts === 1)) {
      return { drafts: [finish(state, call, end)], save: "soon" }
    }
    // An idempotent call is left as it is for one more attempt, by this owner or the next.
    if (call.effect !== "write" && (!again || known.stop)) continue
    // The ending of a run that is stopping follows at once, and shares the append.
    return { ...doubt(setup, state, call, end.reason), save: known.stop ? "soon" : "now" }
  }
  return undefined
}

/** A read changes nothing, so it has no end that is in doubt. */
const asRead = (end: ToolResult): ToolResult => (end.status === "uncertain" ? { ...end, status: "failed" } : end)

/** Asks about the first uncertain write that this owner has not asked about. */
export const reconcileNext = (calls: ReadonlyArray<Call>, known: Known): Plan | undefined => {
  for (const { callId, stage } of calls) {
    if (stage._tag !== "Uncertain" || known.reconciled.has(stage.pendingId)) continue
    return { save: "now", next: { _tag: "Reconcile", callId, pendingId: stage.pendingId } }
  }
  return undefined
}

/** Records what a provider says became of a native call. */
export const recordReport = (setup: Setup, state: State, fact: FactOf<"tool.reported">): Move => {
  const {
    data: { id, result },
    extensions
  } = fact
  const call = state.calls.find((open) => open.native && open.stage._tag === "Started" && open.providerCallId === id)
  if (call === undefined) return violated("illegal_transition", `No native call ${id} was granted`, fact)
  const end =
    result.status === "completed"
      ? completedWith(JSON.stringify(result.output), setup.limits, result.attachments)
      : { ...result, reason: clip(result.reason) }
  const drafts =
    end.status === "uncertain" && call.effect !== "read"
      ? markUncertain(setup.identity, state.length, [call], end.reason)
      : [finish(state, call, asRead(end))]
  if (extensions?.length) drafts.push({ kind: "provider.noted", data: {}, extensions })
  return { drafts, quotes: true, takesFact: true, save: "now" }
}
