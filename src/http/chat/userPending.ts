import type { Principal } from "../../app/Authenticator.js"
import { rolesAfter } from "../../approvals/votes.js"
import type { Pending, PendingApproval, UncertainEffect } from "../../contract/RunOutcome.js"
import type { ApprovalTerms } from "../../contract/Tool.js"

/** The real ones are written for the model and for staff, and name rules, people and the insides of tools. */
export const REASONS = {
  denied: "This was not allowed",
  failed: "This did not work",
  uncertain: "It is not known yet whether this took effect",
  unfit: "That answer was not accepted"
} as const

type Asked = Pick<PendingApproval, "reason" | "summary" | "terms">

/** Whether the terms let the requester answer, once the ask has waited so long. */
const admits = (terms: ApprovalTerms, { roles }: Principal, waited: number): boolean =>
  terms.allowSelfApproval && (rolesAfter(terms, waited)?.some((role) => roles.includes(role)) ?? true)

/** The reason for an ask is for whoever may answer it. */
export const termsForUser = (user: Principal, { reason, summary, terms }: Asked): Asked => {
  const { allowSelfApproval, expiresAt, editable } = terms
  return admits(terms, user, Number.POSITIVE_INFINITY)
    ? { reason, summary, terms: { allowSelfApproval, expiresAt, editable } }
    : { reason: "", terms: { allowSelfApproval: false, expiresAt } }
}

const callOf = ({ id, since, child, callId, tool, input }: Exclude<Pending, { kind: "deferred_model" }>) => ({
  id,
  since,
  child,
  callId,
  tool,
  input
})

export const uncertainForUser = (entry: UncertainEffect): UncertainEffect => ({
  kind: entry.kind,
  ...callOf(entry),
  reason: REASONS.uncertain
})

export const pendingForUser = (user: Principal, entry: Pending): Pending => {
  switch (entry.kind) {
    case "question":
      return entry.reason === entry.question ? entry : { ...entry, reason: REASONS.unfit }
    case "approval":
      return { kind: entry.kind, ...callOf(entry), ...termsForUser(user, entry) }
    case "callback":
      return { kind: entry.kind, ...callOf(entry), reason: "", expiresAt: entry.expiresAt }
    case "uncertain_effect":
      return uncertainForUser(entry)
    case "deferred_model":
      return { kind: entry.kind, id: entry.id, since: entry.since }
  }
}

/** What a run's requester can answer. */
export type Ask = Extract<Pending, { readonly kind: "approval" | "question" }>

export const isFor =
  (user: Principal, now: number) =>
  (entry: Pending): entry is Ask => {
    if (entry.kind !== "approval") return entry.kind === "question"
    const { terms, since, votes = [] } = entry
    return admits(terms, user, now - Date.parse(since)) && votes.every(({ actorId }) => actorId !== user.actorId)
  }
