import * as Effect from "effect/Effect"
import type { Pending, RunSnapshot } from "../index.js"
import { type CliError, refusal } from "./exit.js"
import { type Approval, isExpired, rolesNow } from "./output/pending.js"
import type { Actor } from "./setup/settings.js"

export const approvalsOf = (run: RunSnapshot): Array<Approval> =>
  run.pending.filter((entry) => entry.kind === "approval")

/** Why the harness would refuse this actor's approval. It only spares a question; the harness still decides. */
export const objectionTo = (actor: Actor, run: RunSnapshot, entry: Approval, now: number): string | undefined => {
  const roles = rolesNow(entry, now)
  if (isExpired(entry, now)) return "The approval has expired. Resume the run, and it goes on without this call"
  if (actor.actorId === run.actorId && !entry.terms.allowSelfApproval) {
    return `${actor.actorId} requested this run, so someone else has to approve. --actor says who is acting`
  }
  if (roles === undefined || roles.some((role) => actor.roles.includes(role))) return undefined
  return `Approving this takes the role ${roles.join(" or ")}. --role says which you have`
}

export const hasVoted = ({ actorId }: Actor, { votes = [] }: Approval): boolean =>
  votes.some((vote) => vote.actorId === actorId)

const commandFor: Readonly<Record<Pending["kind"], string>> = {
  approval: "is an approval. Answer it with `effect-harness approve` or `reject`",
  uncertain_effect: "is an uncertain write. Answer it with `effect-harness settle`",
  deferred_model: "is a deferred model call. Answer it with `effect-harness settle`",
  question: "is a question. Answer it with `effect-harness answer`",
  callback: "waits for a callback. Answer it with `effect-harness answer` and its token"
}

/** Names the right command, if the entry is of none of these kinds. */
export const demandKind = (
  run: RunSnapshot,
  id: string | undefined,
  ...kinds: ReadonlyArray<Pending["kind"]>
): Effect.Effect<void, CliError> => {
  const other = run.pending.find((entry) => entry.id === id && !kinds.includes(entry.kind))
  return other ? refusal(`${id} ${commandFor[other.kind]}`) : Effect.void
}
