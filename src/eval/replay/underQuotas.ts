import { canonicalJson } from "../../contract/Json.js"
import { counterAt, idOf, nanoUsd } from "../../quotas/counters.js"
import { quotaVerdicts } from "../../quotas/plan.js"
import type { ModelCost } from "../../quotas/Quota.js"
import type { Change, Ruled } from "./Change.js"
import { type Judged, ruledBy } from "./judgeRun.js"
import { type Recording, startOf } from "./Recording.js"

// Counters start at nothing, and count only the runs that are given.

/** A reworded reason is no change. Who may approve is one. */
const gist = ({ verdict, roles, allowSelfApproval, approvers }: Ruled): string =>
  canonicalJson({ verdict, roles: roles?.toSorted(), allowSelfApproval, approvers })

/** Whether a call can be passed over at once, so that it need not be kept. */
export const isUnchanged = ({ before, after, wishes, editedWishes = [] }: Judged): boolean =>
  wishes.length + editedWishes.length === 0 && gist(before) === gist(after)

/** Puts calls, given in the order in which they were made, to their quotas. */
export const policyChanges = (calls: ReadonlyArray<Judged>): Array<Change> => {
  const used = new Map<string, number>()
  return calls.flatMap((judged): Array<Change> => {
    const { at: _, metUntrusted: __, wishes, editedWishes, covers, counts, after: ruled, ...call } = judged
    const nameOf = (wish: Judged["wishes"][number]): string => `${call.tenantId}\n${idOf(wish)}`
    const verdicts = quotaVerdicts({
      wishes: [...wishes, ...(editedWishes ?? [])].map((wish) => ({ ...wish, used: used.get(nameOf(wish)) ?? 0 }))
    })
    // Beside the rule's own ask, a quota's is news only if nobody was asked about that quota.
    const said =
      verdicts.find(({ verdict }) => verdict === "deny") ??
      verdicts.find(({ rule }) => ruled.verdict !== "ask" || !covers.includes(rule))
    const after = said ? ruledBy(said) : ruled
    // A call that now asks is taken to get the answer that lets it end as it did.
    const runs =
      after.verdict !== "deny" && (call.ran ? counts : after.verdict === "allow" && call.before.verdict !== "allow")
    for (const wish of runs ? (editedWishes ?? wishes) : [])
      used.set(nameOf(wish), (used.get(nameOf(wish)) ?? 0) + wish.amount)
    return gist(call.before) === gist(after) ? [] : [{ kind: "policy", ...call, after }]
  })
}

export interface Charge extends Pick<Change, "tenantId" | "runId" | "sequence"> {
  readonly actorId: string
  readonly at: number
  readonly costUsd: number | undefined
}

export const chargesIn = (recording: Recording): Array<Charge> => {
  const { tenantId, runId, actorId } = startOf(recording).request
  const charges = new Map<number, Charge>()
  for (const { kind, data, sequence, occurredAt } of recording) {
    if (kind === "model.started")
      charges.set(data.step, {
        tenantId,
        runId,
        sequence,
        actorId,
        at: Date.parse(occurredAt),
        costUsd: data.estimate.costUsd
      })
    if (kind !== "model.completed" && kind !== "model.failed") continue
    const charge = charges.get(data.step)
    if (charge) charges.set(data.step, { ...charge, costUsd: data.usage ? data.costUsd : 0 })
  }
  return [...charges.values()]
}

/** Where each run would have met a quota on model cost. The charges are in the order in which they were made. */
export const costChanges = (quotas: ReadonlyArray<ModelCost>, charges: ReadonlyArray<Charge>): Array<Change> => {
  const used = new Map<string, number>()
  const stopped = new Map<string, Change>()
  for (const { tenantId, runId, sequence, actorId, at, costUsd } of charges) {
    const run = `${tenantId}\n${runId}`
    if (stopped.has(run)) continue
    const after = quotas.map((quota) => {
      const name = `${tenantId}\n${idOf(counterAt(quota, quota.by === "actor" ? actorId : "", at))}`
      return { name, level: (used.get(name) ?? 0) + nanoUsd(costUsd ?? 0), max: quota.max }
    })
    if (costUsd === undefined || after.some(({ level, max }) => level > max))
      stopped.set(run, {
        kind: "budget",
        tenantId,
        runId,
        sequence,
        after: costUsd === undefined ? "price_unknown" : "quota"
      })
    else for (const { name, level } of after) used.set(name, level)
  }
  return [...stopped.values()]
}
