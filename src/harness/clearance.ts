import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { Checked } from "../agent/definition.js"
import { judge, type Ruling } from "../agent/judge.js"
import { canonicalJson, isJson, type Json } from "../contract/Json.js"
import type { ApprovalTerms } from "../contract/Tool.js"
import { stopBeforeTool } from "../lifecycle/budget.js"
import { digest } from "../lifecycle/ids.js"
import { type Call, isWriting } from "../lifecycle/State.js"
import { type Activation, limited, type Stop } from "./Activation.js"
import { callOf, effectOf, finish, markUncertain, pendingIdFor, requesterOf, toolFor } from "./calls.js"
import type { Cleared } from "./execute.js"
import type { Journal } from "./Journal.js"

const LAST_INSTANT = 8.64e15

const termsOf = ({ roles, allowSelfApproval = false, expiresIn }: Ruling, now: number): ApprovalTerms => {
  const expiry = expiresIn === undefined ? LAST_INSTANT : now + Duration.toMillis(expiresIn)
  return { roles, allowSelfApproval, expiresAt: expiry < LAST_INSTANT ? new Date(expiry).toISOString() : undefined }
}

const checkInput = <R>({ agent }: Activation<R>, call: Call): Effect.Effect<Checked<unknown>, string> => {
  const json = call.approval ? call.approval.input : call.input
  if (call.native) return Effect.succeed({ value: structuredClone(json), json })
  const tool = agent.tools.get(call.tool)
  if (tool === undefined) return Effect.fail(`there is no tool named ${call.tool}`)
  return tool.check(json).pipe(
    Effect.filterOrFail(
      (checked) => isJson(checked.json),
      () => "it has no JSON form"
    ),
    Effect.mapError((fault) => `the input is not valid: ${fault}`)
  )
}

/** Where a subagent does not outlive a pause, a person would approve a call that could never run. */
const withinSubagent = (ruling: Ruling, { state }: Journal): Ruling => {
  if (ruling.verdict !== "ask" || state.manifest.capabilities.includes("subagent_approvals")) return ruling
  const reason = `${ruling.reason}; that needs approval, and this provider cannot pause inside a subagent`
  return { verdict: "deny", rule: ruling.rule, reason }
}

const voidApproval = (journal: Journal, { callId, tool, approval }: Call): void => {
  if (approval === undefined) return
  journal.stage({
    kind: "approval.voided",
    data: { callId, tool, pendingId: approval.pendingId, cause: "tool_changed" }
  })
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
  const { agent, journal, limits } = activation
  const call = callOf(journal, callId)
  const { stage, approval } = call
  if (stage._tag === "Refused") return void finish(journal, call, { status: "denied", reason: stage.reason })
  if (stage._tag !== "Proposed" && stage._tag !== "Cleared" && stage._tag !== "Started") return undefined
  if (held && (approval || stage._tag !== "Proposed")) return undefined

  // An earlier attempt may have taken effect, so "failed" or "denied" could be untrue.
  const attempted = isWriting(call)
  const checked = yield* Effect.either(checkInput(activation, call))
  if (Either.isLeft(checked)) {
    if (attempted) return void markUncertain(journal, call, `it cannot be repeated: ${checked.left}`)
    if (stage._tag === "Proposed") voidApproval(journal, call)
    return void finish(journal, call, { status: "failed", reason: checked.left })
  }

  const { value: input, json } = checked.right
  const { usage, started } = journal.state
  const tool = toolFor(agent, call)
  const effect = effectOf(agent, call)
  const rule = (call.native ? agent.nativePolicy : agent.policy).get(call.tool)
  const judged = yield* judge(
    rule,
    { ...requesterOf(journal), tool: call.tool, effect, input, usage },
    limits.ruleTimeout
  )
  const ruling = call.nested && !approval ? withinSubagent(judged, journal) : judged
  const { verdict } = ruling
  if (held && verdict !== "ask") return undefined

  const stopReason = verdict !== "deny" && call.attempts === 0 && stopBeforeTool(started.budget, usage)
  if (stopReason) return held ? undefined : yield* Effect.fail(limited(stopReason))

  const toolDigest = approval || verdict === "ask" ? digest(tool?.spec ?? call.tool, effect) : ""
  const changed =
    approval && (approval.toolDigest !== toolDigest || canonicalJson(approval.input) !== canonicalJson(json))
  if (attempted && (changed || verdict === "deny" || (verdict === "ask" && !approval))) {
    return void markUncertain(journal, call, "it was started, and policy or the tool has changed since")
  }
  journal.stage({
    kind: "policy.decided",
    data: { callId, tool: call.tool, verdict, rule: ruling.rule, reason: ruling.reason }
  })
  if (verdict === "deny")
    return void finish(journal, call, { status: "denied", reason: ruling.reason ?? "denied by policy" })
  if (changed) voidApproval(journal, call)
  if (changed || (verdict === "ask" && !approval)) return void requestApproval(journal, call, ruling, json, toolDigest)
  return { call, effect, tool, input }
})
