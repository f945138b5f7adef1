import type { ApprovalTerms } from "../contract/Tool.js"
import type { Approval, State } from "../lifecycle/State.js"
import type { Vote } from "./contract.js"

type Person = Pick<Vote, "actorId" | "roles" | "waited">

/** The roles that may answer an ask which has waited so long. Nothing means anyone. */
export const rolesAfter = (
  { roles, escalate = [] }: ApprovalTerms,
  waited: number
): ReadonlyArray<string> | undefined =>
  roles && [...new Set([...roles, ...escalate.flatMap((tier) => (tier.after <= waited ? tier.roles : []))])]

/** Why this person cannot answer on these terms, if they cannot. */
export const unmetTerm = (
  state: State,
  terms: ApprovalTerms,
  { actorId, roles = [], waited }: Person
): "self_approval" | "missing_role" | undefined => {
  if (actorId === state.started.request.actorId && !terms.allowSelfApproval) return "self_approval"
  return (rolesAfter(terms, waited)?.some((role) => roles.includes(role)) ?? true) ? undefined : "missing_role"
}

/** Terms escalate past people who have had their turn, so time spent waiting for others counts for nothing. */
const waitedOn = ({ roles = [] }: ApprovalTerms, { waited, waitedFor = roles }: Vote): number =>
  roles.some((role) => waitedFor.includes(role)) ? waited : 0

/** The votes that count for an ask, one for each person. */
export const counted = (
  state: State,
  { terms, covers = [] }: Pick<Approval, "terms" | "covers">,
  votes: ReadonlyArray<Vote> = []
): Array<Vote> => {
  const fitting = votes.filter(
    (vote) =>
      !unmetTerm(state, terms, { ...vote, waited: waitedOn(terms, vote) }) &&
      covers.every((cover) => vote.covers?.includes(cover))
  )
  return fitting.filter((vote, index) => fitting.findIndex(({ actorId }) => actorId === vote.actorId) === index)
}

export const voteOn = (
  { since, terms, covers }: Approval,
  { actorId, roles }: Omit<Person, "waited">,
  at: string
): Vote => ({
  actorId,
  roles,
  at,
  waited: Date.parse(at) - Date.parse(since),
  waitedFor: terms.roles,
  covers
})
