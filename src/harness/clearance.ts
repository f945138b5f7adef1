import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { Checked } from "../agent/definition.js"
import { judge, type Ruling } from "../agent/judge.js"
import { canonicalJson, isJson, type Json } from "../contract/Json.js"
import type { ApprovalTerms, VoidCause } from "../contract/Tool.js"
import { stopBeforeTool } from "../lifecycle/budget.js"
import { digest } from "../lifecycle/ids.js"
import { unmetTerm } from "../lifecycle/pending.js"
import { type Call, inputOf, isWriting } from "../lifecycle/State.js"
import { type Activation, limited, type Stop } from "./Activation.js"
import { callOf, effectOf, finish, markUncertain, pendingIdFor, requesterOf, toolFor } from "./calls.js"
import type { Cleared } from "./execute.js"
import type { Journal } from "./journal/Journal.js"

const LAST_INSTANT = 8.64e15
const SLOW_RULE_MILLIS = 100

const termsOf = ({ roles, allowSelfApproval = false, expiresIn }: Ruling, now: number): ApprovalTerms => {
  const expiry = expiresIn === undefined ? LAST_INSTANT : now + Duration.toMillis(expiresIn)
  return { roles, allowSelfApproval, expiresAt: expiry < LAST_INSTANT ? new Date(expiry).toISOString() : undefined }
}

const checkInput = <R>({ agent }: Activation<R>, call: Call, json: Json): Effect.Effect<Checked<unknown>, string> => {
  if (call.native) return Effect.succeed({ value: structuredClone(json), json })
  const tool = agent.tools.get(call.tool)
  if (tool === undefined) return Effect.fail(`there is no tool named ${call.tool}`)
  return Effect.matchEffect(tool.check(json), {
    onFailure: (fault) => Effect.fail(`the input is not valid: ${fault}`),
    onSuccess: (checked) => (isJson(checked.json) ? Effect.succeed(checked) : Effect.fail("the input has no JSON form"))
  })
}

/** Where a subagent does not outlive a pause, a person would approve a call that could never run. */
const withinSubagent = (ruling: Ruling, { state }: Journal): Ruling => {
  if (ruling.verdict !== "ask" || state.manifest.capabilities.includes("subagent_approvals")) return ruling
  const reason = `${ruling.reason}; that needs approval, and this provider cannot pause inside a subagent`
  return { verdict: "deny", rule: ruling.rule, reason }
}

/** The input for the tool, and what policy says of it; or what is wrong with the input. */
const examine: <R>(
  activation: Activation<R>,
  call: Call
) => Effect.Effect<Checked<unknown> & { readonly ruling: Ruling }, string, R> = Effect.fnUntraced(
  function* (activation, call) {
    const { agent, journal, limits, ownership } = activation
    const checked = yield* checkInput(activation, call, inputOf(call))
    const rule = (call.native ? agent.nativePolicy : agent.policy).get(call.tool)
    // A rule gets copies, so that it cannot change what runs or what has been spent.
    const { value: input } = typeof rule === "function" ? yield* checkInput(activation, call, checked.json) : checked
    const usage = { ...journal.state.usage, unanswered: { ...journal.state.usage.unanswered } }
    const facts = { tool: call.tool, effect: effectOf(agent, call), input, usage, ...requesterOf(journal) }
    // The response is paid for, and a cancellation or crash during a slow rule must not lose it.
    const saveSoon = Effect.suspend(() => Effect.delay(Effect.ignore(ownership.commit()), SLOW_RULE_MILLIS))
    const ruling = yield* judge(rule, facts, limits.ruleTimeout, saveSoon)
    return { ruling: call.nested && !call.approval ? withinSubagent(ruling, journal) : ruling, ...checked }
  }
)

const voidApproval = (journal: Journal, { callId, tool, approval }: Call, cause: VoidCause): void => {
  if (approval) journal.stage({ kind: "approval.voided", data: { callId, tool, pendingId: approval.pendingId, cause } })
}

/** Why a call's approval does not cover it as it now stands, if it does not. */
const lapseOf = (
  journal: Journal,
  { approval }: Call,
  ruling: Ruling,
  json: Json,
  toolDigest: string
): VoidCause | undefined => {
  if (approval?.approver === undefined) return undefined
  if (approval.toolDigest !== toolDigest || canonicalJson(approval.input) !== canonicalJson(json)) return "tool_changed"
  // Three small payments, each confirmed on weak terms, may add up to one that needs a manager.
  const outranked = ruling.verdict === "ask" && unmetTerm(journal.state, termsOf(ruling, 0), approval.approver)
  return outranked ? "terms_changed" : undefined
}

const requestApproval = (journal: Journal, call: Call, ruling: Ruling, input: Json, toolDigest: string): void => {
  const { callId, tool, approval } = call
  // A call that once needed approval needs it still, whatever policy now says, and then on the old terms.
  const { reason, terms } =
    ruling.verdict === "ask" || approval === undefined
      ? { reason: ruling.reason ?? "policy asks for approval", terms: termsOf(ruling, journal.now()) }
      : { reason: `${tool} has changed since it was approved`, terms: { ...approval.terms, expiresAt: undefined } }
  const pendingId = pendingIdFor(journal, "approval", callId, tool, input, toolDigest)
  journal.stage({ kind: "approval.requested", data: { callId, tool, pendingId, input, reason, terms, toolDigest } })
}

/**
 * Takes a call through validation, budget, policy and approval, and gives it back if it may start now. A `held` call
 * stands behind one that waits: it may ask, so that one pause gathers every ask, but nothing else is decided yet.
 */
export const clear: <R>(
  activation: Activation<R>,
  callId: string,
  held: boolean
) => Effect.Effect<Cleared<R> | undefined, Stop, R> = Effect.fnUntraced(function* (activation, callId, held) {
  const { agent, journal } = activation
  const call = callOf(journal, callId)
  const { stage, approval } = call
  if (stage._tag === "Refused") return void finish(journal, call, { status: "denied", reason: stage.reason })
  if (stage._tag !== "Proposed" && stage._tag !== "Cleared" && stage._tag !== "Started") return undefined
  if (held && (approval || stage._tag !== "Proposed")) return undefined

  // An earlier attempt may have taken effect, so "failed" or "denied" could be untrue.
  const attempted = isWriting(call)
  const examined = yield* Effect.either(examine(activation, call))
  if (Either.isLeft(examined)) {
    if (attempted) return void markUncertain(journal, call, `it cannot be repeated: ${examined.left}`)
    if (stage._tag === "Proposed") voidApproval(journal, call, "tool_changed")
    return void finish(journal, call, { status: "failed", reason: examined.left })
  }
  const { value: input, json, ruling } = examined.right
  const { verdict, rule, reason } = ruling
  if (held && verdict !== "ask") return undefined

  const { usage, started } = journal.state
  const stopReason = verdict !== "deny" && call.attempts === 0 && stopBeforeTool(started.budget, usage)
  if (stopReason) return held ? undefined : yield* Effect.fail(limited(stopReason))

  const tool = toolFor(agent, call)
  const effect = effectOf(agent, call)
  const toolDigest = approval || verdict === "ask" ? digest(tool?.spec ?? call.tool, effect) : ""
  const lapse = lapseOf(journal, call, ruling, json, toolDigest)
  const asks = lapse !== undefined || (verdict === "ask" && !approval)
  if (attempted && (asks || verdict === "deny")) {
    return void markUncertain(journal, call, "it was started, and policy or the tool has changed since")
  }
  journal.stage({ kind: "policy.decided", data: { callId, tool: call.tool, verdict, rule, reason } })
  if (verdict === "deny") return void finish(journal, call, { status: "denied", reason: reason ?? "denied by policy" })
  if (lapse) voidApproval(journal, call, lapse)
  if (asks) return void requestApproval(journal, call, ruling, json, toolDigest)
  return { call, effect, tool, input, json }
})
