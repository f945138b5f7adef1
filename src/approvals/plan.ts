import * as Duration from "effect/Duration"
import type { DataOf, Draft } from "../contract/AgentEvent.js"
import { canonicalJson } from "../contract/Json.js"
import type { ApprovalTerms, VoidCause } from "../contract/Tool.js"
import { type Identity, pendingIdOf } from "../lifecycle/ids.js"
import { type Approval, type Call, inputOf, type State } from "../lifecycle/State.js"
import { timeAfter } from "../plan/drafts.js"
import type { Ruling, Verdict } from "../plan/types.js"
import { counted } from "./votes.js"

/** An ask, before it has its id. */
type Ask = Omit<DataOf<"approval.requested">, "callId" | "tool" | "pendingId">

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

/** A call as it would run now. */
interface Present extends Pick<Ruling, "json" | "summary" | "valueDigest"> {
  readonly toolDigest: string
  readonly now: number
}

/** A schema that reads a rate or the clock makes another value of the same input. New words for the same value are no change. */
const readsOtherwise = (asked: Approval, { summary, valueDigest }: Present): boolean =>
  asked.valueDigest !== undefined &&
  valueDigest !== undefined &&
  asked.valueDigest !== valueDigest &&
  asked.summary !== summary

const hasChanged = (call: Call, present: Present): boolean => {
  const { approval, attempts } = call
  if (approval === undefined) return false
  if (approval.toolDigest !== present.toolDigest) return true
  const isEdit = approval.beforeEdit !== undefined
  // An edit stands for its normal form too.
  if (isEdit && attempts === 0) return false
  return canonicalJson(inputOf(call)) !== canonicalJson(present.json) || (!isEdit && readsOtherwise(approval, present))
}

/**
 * What has to be asked before a call can run, if anything, and why its approval no longer does. The votes have to meet
 * every demand as it now stands: three small payments, each confirmed on weak terms, may add up to one for a manager.
 */
export const unmetDemand = (
  state: State,
  call: Call,
  demands: ReadonlyArray<Verdict>,
  present: Present
): (Pick<Ask, "reason" | "terms" | "covers"> & { readonly lapse: VoidCause }) | undefined => {
  const { tool, approval } = call
  const { now } = present
  const changed = hasChanged(call, present)
  const unmet = demands.find((demand) => {
    const ask = { terms: termsOf(demand, call, now), covers: demand.cover ? [demand.cover] : [] }
    return changed || counted(state, ask, call.votes).length < (demand.approvers ?? 1)
  })
  const lapse = changed ? "tool_changed" : "terms_changed"
  if (unmet) {
    const covers = demands.flatMap(({ cover }) => cover ?? [])
    const reasons = demands.map(({ reason = "policy asks for approval" }) => reason)
    // Otherwise an approver could not tell why a call that they have approved keeps coming back.
    if (changed && approval && approval.beforeEdit === undefined && readsOtherwise(approval, present))
      reasons.push(`its schema now decodes another value than when it was put as ${JSON.stringify(approval.summary)}`)
    const reason = reasons.join("; ")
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
  const { terms, toolDigest, summary, valueDigest, origins, covers, beforeEdit } = approval
  const reason = `${approval.reason}; the edit by ${editedBy} was not taken, since ${fault}`
  const ask = { input: beforeEdit.input, reason, terms, toolDigest, summary, valueDigest, origins, covers }
  return askFor(identity, state.length, call, "invalid_edit", ask)
}
