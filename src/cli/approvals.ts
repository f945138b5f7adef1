import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { Harness, RunSnapshot } from "../index.js"
import { Host } from "./Host.js"
import { type Approval, isExpired, showPending } from "./output/pending.js"
import { ask, choose } from "./prompt.js"
import type { Workspace } from "./setup/Workspace.js"

export interface Actor {
  readonly actorId: string
  readonly roles: ReadonlyArray<string>
}

export const approvalsOf = (run: RunSnapshot): Array<Approval> =>
  run.pending.filter((entry) => entry.kind === "approval")

/** Why the harness would refuse this actor's approval. It only spares a question; the harness still decides. */
export const objectionTo = (actor: Actor, run: RunSnapshot, entry: Approval, now: number): string | undefined => {
  const { roles, allowSelfApproval } = entry.terms
  if (isExpired(entry, now)) return "The approval has expired. Resume the run, and it goes on without this call"
  if (actor.actorId === run.actorId && !allowSelfApproval) {
    return `${actor.actorId} requested this run, so someone else has to approve. --actor says who is acting`
  }
  if (roles === undefined || roles.some((role) => actor.roles.includes(role))) return undefined
  return `Approving this takes the role ${roles.join(" or ")}. --role says which you have`
}

/** Shows an approval, asks for a verdict and records it. Gives false if the person leaves it for later. */
export const askForVerdict: (
  workspace: Workspace,
  actor: Actor,
  run: RunSnapshot,
  entry: Approval,
  reason?: string
) => Effect.Effect<boolean, Harness.AnswerError, Host> = Effect.fnUntraced(function* (
  { harness, tenantId },
  actor,
  run,
  entry,
  given
) {
  const { out } = yield* Host
  showPending(out, run, entry, yield* Clock.currentTimeMillis)
  out.line()
  const word = yield* choose(`Approve as ${actor.actorId}? [y]es, [n]o, or Enter for later:`, ["yes", "no", "later"])
  if (word === undefined || word === "later") return false
  const verdict = word === "yes" ? "approve" : "reject"
  const reason = word === "yes" ? given : (yield* ask("Why not? The model is told:")) || undefined
  yield* harness.decide({ ...actor, tenantId, runId: run.runId, pendingId: entry.id, verdict, reason })
  return true
})
