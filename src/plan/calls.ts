import * as Duration from "effect/Duration"
import * as Either from "effect/Either"
import type { Draft } from "../contract/AgentEvent.js"
import { clip } from "../contract/describe.js"
import { canonicalJson, type Json } from "../contract/Json.js"
import type { ApprovalTerms, ToolResult, VoidCause } from "../contract/Tool.js"
import { stopBeforeTool } from "../lifecycle/budget.js"
import { digest, idempotencyKeyOf, pendingIdOf } from "../lifecycle/ids.js"
import { unmetTerm } from "../lifecycle/pending.js"
import { type Call, inputOf, isWriting, type State } from "../lifecycle/State.js"
import { confirm, effectOf, finish, markUncertain } from "./drafts.js"
import { limited, violated } from "./endings.js"
import { completedWith } from "./results.js"
import { inSuccessor } from "./successor.js"
import type { Attempt, FactOf, Known, Move, Plan, Ruling, Setup, Verdict } from "./types.js"

const LAST_INSTANT = 8.64e15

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
    const voided = stage._tag === "Proposed" ? voidApproval(call, "tool_changed") : []
    return { drafts: [...voided, finish(state, call, { status: "failed", reason })] }
  }
  const { json } = attempt.ruling.right
  const said = withinSubagent(state, call, inSuccessor(state, call, json, attempt.ruling.right.verdict))
  const { verdict, rule, reason } = said
  if (held && verdict !== "ask") return undefined

  const stopReason = verdict !== "deny" && call.attempts === 0 && stopBeforeTool(state.started.budget, state.usage)
  if (stopReason) return held ? undefined : limited(stopReason)

  const spec = call.native ? undefined : setup.tools.get(tool)?.spec
  const toolDigest = approval || verdict === "ask" ? digest(spec ?? tool, effect) : ""
  const lapse = lapseOf(state, call, said, json, toolDigest)
  const asks = lapse !== undefined || (verdict === "ask" && !approval)
  if (attempted && (asks || verdict === "deny")) {
    return doubt(setup, state, call, "it was started, and policy or the tool has changed since")
  }
  const drafts: Array<Draft> = [{ kind: "policy.decided", data: { callId, tool, verdict, rule, reason } }]
  if (verdict === "deny") return { drafts }
  if (asks) {
    if (lapse) drafts.push(...voidApproval(call, lapse))
    const pendingId = pendingIdOf(
      setup.identity,
      state.length + drafts.length,
      "approval",
      callId,
      tool,
      json,
      toolDigest
    )
    const data = { callId, tool, pendingId, input: json, ...askOf(call, said, now), toolDigest }
    return { drafts: [...drafts, { kind: "approval.requested", data }] }
  }
  // A native call starts with the answer to its whole batch, and a read with the reads beside it.
  if (call.native) return { drafts }
  drafts.push(start(setup, call, attempt.ruling.right))
  return effect === "read" ? { drafts } : { drafts, save: "now", next: { _tag: "RunTools", callIds: [callId] } }
}

export const start = (setup: Setup, call: Call, { json }: Ruling): Draft => {
  const { callId, tool } = call
  const effect = effectOf(setup, call)
  const isRead = effect === "read"
  // A schema's defaults may differ each time, and another attempt must be the same call.
  const input = isRead || canonicalJson(json) === canonicalJson(inputOf(call)) ? undefined : json
  const idempotencyKey = isRead ? undefined : idempotencyKeyOf(setup.identity, call)
  return { kind: "tool.started", data: { callId, tool, effect, idempotencyKey, input } }
}

/** Where a subagent does not outlive a pause, a person would approve a call that could never run. */
const withinSubagent = ({ manifest }: State, { nested, approval }: Call, said: Verdict): Verdict => {
  if (!nested || approval || said.verdict !== "ask" || manifest.capabilities.includes("subagent_approvals")) return said
  const reason = `${said.reason}; that needs approval, and this provider cannot pause inside a subagent`
  return { verdict: "deny", rule: said.rule, reason }
}

const termsOf = ({ roles, allowSelfApproval = false, expiresIn }: Verdict, now: number): ApprovalTerms => {
  const expiry = expiresIn === undefined ? LAST_INSTANT : now + Duration.toMillis(expiresIn)
  return { roles, allowSelfApproval, expiresAt: expiry < LAST_INSTANT ? new Date(expiry).toISOString() : undefined }
}

/** A call that once needed approval needs it still, whatever policy now says, and then on the old terms. */
const askOf = ({ tool, approval }: Call, said: Verdict, now: number): { reason: string; terms: ApprovalTerms } =>
  said.verdict === "ask" || approval === undefined
    ? { reason: said.reason ?? "policy asks for approval", terms: termsOf(said, now) }
    : { reason: `${tool} has changed since it was approved`, terms: { ...approval.terms, expiresAt: undefined } }

const voidApproval = ({ callId, tool, approval }: Call, cause: VoidCause): Array<Draft> =>
  approval ? [{ kind: "approval.voided", data: { callId, tool, pendingId: approval.pendingId, cause } }] : []

/** Why a call's approval does not cover it as it now stands, if it does not. */
const lapseOf = (
  state: State,
  { approval }: Call,
  said: Verdict,
  json: Json,
  toolDigest: string
): VoidCause | undefined => {
  if (approval?.approver === undefined) return undefined
  if (approval.toolDigest !== toolDigest || canonicalJson(approval.input) !== canonicalJson(json)) return "tool_changed"
  // Three small payments, each confirmed on weak terms, may add up to one that needs a manager.
  return said.verdict === "ask" && unmetTerm(state, termsOf(said, 0), approval.approver) ? "terms_changed" : undefined
}

/** Records how a tool ended, or what its `reconcile` found, for the first call of which that is known. */
export const recordEnds = (setup: Setup, state: State, known: Known): Plan | undefined => {
  for (const call of state.calls) {
    const { stage } = call
    const found = stage._tag === "Uncertain" && known.reconciled.get(stage.pendingId)
    if (found) return { drafts: confirm(call, stage.pendingId, found), save: "soon" }
    const { end, again = false } = (stage._tag === "Started" && currentAttempt(known, call)) || {}
    if (end === undefined) continue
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
