import * as Duration from "effect/Duration"
import type { DataOf, Draft } from "../contract/AgentEvent.js"
import { canonicalJson, type Json } from "../contract/Json.js"
import type { ApprovalTerms, VoidCause } from "../contract/Tool.js"
import { type Identity, pendingIdOf } from "../lifecycle/ids.js"
import { type Call, inputOf, type State } from "../lifecycle/State.js"
import { timeAfter } from "../plan/drafts.js"
import type { Verdict } from "../plan/types.js"
import { counted } from "./votes.js"

/** An ask, before it has its id. */
export type Ask = Omit<DataOf<"approval.requested">, "callId" | "tool" | "pendingId">

/** A provider runs its own input, and another attempt has the idempotency key and the quotas of the first. */
const editableIn = ({ native, attempts }: Call, fields: ReadonlyArray<string> = []): ApprovalTerms["editable"] =>
  fields.length > 0 && !native && attempts === 0 ? fields : undefined

const termsOf = (said: Verdict, call: Call, now: number): ApprovalTerms => {
  const { roles, allowSelfApproval = false, expiresIn, approvers = 1, editable, escalate = [] } = said
  const tiers = escalate
    .map((tier) => ({ after: Math.ceil(Duration.toMillis(tier.after)), roles: tier.roles }))
    .filter(({ after }) => Number.isSafeInteger(after))
  return {
    roles,
    allowSelfApproval,
    expiresAt: timeAfter(now, expiresIn === undefined ? undefined : Duration.toMillis(expiresIn)),
    approvers: approvers > 1 ? approvers : undefined,
    editable: editableIn(call, editable),
    escalate: tiers.length > 0 ? tiers.sort((a, b) => a.after - b.after) : undefined
  }
}

const hasChanged = (call: Call, json: Json, toolDigest: string): boolean => {
  const { approval, attempts } = call
  if (approval === undefined) return false
  // An edit stands for its normal form too.
  const isFreshEdit = approval.beforeEdit !== undefined && attempts === 0
  return approval.toolDigest !== toolDigest || (!isFreshEdit && canonicalJson(inputOf(call)) !== canonicalJson(json))
}

/**
 * What has to be asked before a call can run, if anything, and why its approval no longer does. The votes have to meet
 * every demand as it now stands: three small payments, each confirmed on weak terms, may add up to one for a manager.
 */
export const unmetDemand = (
  state: State,
  call: Call,
  demands: ReadonlyArray<Verdict>,
  { json, toolDigest, now }: { readonly json: Json; readonly toolDigest: string; readonly now: number }
): (Pick<Ask, "reason" | "terms" | "covers"> & { readonly lapse: VoidCause }) | undefined => {
  const { tool, approval } = call
  const changed = hasChanged(call, json, toolDigest)
  const unmet = demands.find((demand) => {
    const ask = { terms: termsOf(demand, call, now), covers: demand.cover ? [demand.cover] : [] }
    return changed || counted(state, ask, call.votes).length < (demand.approvers ?? 1)
  })
  const lapse = changed ? "tool_changed" : "terms_changed"
  if (unmet) {
    const covers = demands.flatMap(({ cover }) => cover ?? [])
    const reason = demands.map(({ reason = "policy asks for approval" }) => reason).join("; ")
    return { lapse, reason, terms: termsOf(unmet, call, now), covers: covers.length > 0 ? covers : undefined }
  }
  if (!changed || approval === undefined) return undefined
  // A call that once needed approval needs it still, whatever policy now says, and then on the old terms.
  const terms = { ...approval.terms, expiresAt: undefined, editable: editableIn(call, approval.terms.editable) }
  return { lapse, reason: `${tool} has changed since it was approved`, terms }
}

export const voidApproval = ({ callId, tool, approval }: Call, cause: VoidCause): Array<Draft> =>
  approval ? [{ kind: "approval.voided", data: { callId, tool, pendingId: approval.pendingId, cause } }] : []

/** The drafts that put an ask in the place of the call's approval. `sequence` is the place of the first. */
export const askFor = (identity: Identity, sequence: number, call: Call, lapse: VoidCause, ask: Ask): Array<Draft> => {
  const { callId, tool } = call
  const voided = voidApproval(call, lapse)
  const pendingId = pendingIdOf(identity, sequence + voided.length, "approval", callId, tool, ask.input, ask.toolDigest)
  return [...voided, { kind: "approval.requested", data: { callId, tool, pendingId, ...ask } }]
}

/** Where an edit does not fit the tool's schema, what was asked before is asked again. */
export const askBeforeEdit = (
  identity: Identity,
  state: State,
  call: Call,
  fault: string
): Array<Draft> | undefined => {
  const { approval, attempts, editedBy } = call
  if (approval?.beforeEdit === undefined || attempts > 0 || call.stage._tag !== "Proposed") return undefined
  const { terms, toolDigest, summary, origins, covers, beforeEdit } = approval
  const reason = `${approval.reason}; the edit by ${editedBy} was not taken, since ${fault}`
  const ask = { input: beforeEdit.input, reason, terms, toolDigest, summary, origins, covers }
  return askFor(identity, state.length, call, "invalid_edit", ask)
}
