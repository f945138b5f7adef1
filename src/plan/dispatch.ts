import { isFinalStatus, type RunStatus } from "../contract/Identity.js"
import type { Pending } from "../contract/RunOutcome.js"
import type { Setback } from "../contract/Setback.js"

export const LONGEST_BACKOFF = 300_000
/** A fault that usually passes is shown to people once it has outlasted this many tries. */
const PATIENCE = 5
const MOST_TRIES = 1_000
/** For the sender of an answer to tell the root itself. */
const RELAY_MILLIS = 5_000

/** A run as its index row tells it. */
interface Standing {
  readonly status: RunStatus
  readonly queued: boolean
  readonly pending: number
  readonly dueAt: number | null
  readonly setback: Setback | null
}

/** `slot`: it can go on. `look`: it waits, and a `reconcile` may end that, or an escalation be due. */
export type Need = "slot" | "look" | "nothing"

const isOfChild = (entry: Pending): boolean => "child" in entry && entry.child !== undefined

/** `entries` is absent where the row does not hold them. A queued run with no setback gets its slot from the queue. */
export const needOf = (
  { status, queued, pending, dueAt, setback }: Standing,
  entries: ReadonlyArray<Pending> | undefined,
  hasReconcile: (tool: string) => boolean,
  now: number
): Need => {
  if (isFinalStatus(status)) return "nothing"
  if (queued) return setback === null ? "nothing" : "slot"
  if (status !== "running" && pending === 0) return "slot"
  // See `toBeLookedAt`.
  const atLeast = status !== "running" && setback !== null && (entries?.some(isOfChild) ?? true) ? "look" : "nothing"
  if (dueAt === null || dueAt > now) return atLeast
  if (status === "running") return "slot"
  if (entries === undefined) return "look"
  const uncertain = entries.filter((entry) => entry.kind === "uncertain_effect")
  if (uncertain.length === 0) return "slot"
  const escalates = entries.some((entry) => entry.kind === "approval" && entry.terms.escalate)
  return escalates || uncertain.some(({ tool }) => hasReconcile(tool)) ? "look" : atLeast
}

const fresh: Setback = { retryAt: 0, tries: 0, crashes: 0, stalled: null }

/** For a paused run whose child may have an answer that it has not been told of. */
export const toBeLookedAt = (now: number): Setback => ({ ...fresh, retryAt: Math.ceil(now + RELAY_MILLIS) })

const waitAfter = (tries: number, interval: number): number => Math.min(2 ** tries * interval, LONGEST_BACKOFF)

/** Counts a try, and puts the next one twice as far off as the last. */
export const backedOff = (before: Setback | null, interval: number, now: number): Setback => {
  const tries = Math.min(Math.max(before?.tries ?? 0, 0) + 1, MOST_TRIES)
  return { ...(before ?? fresh), tries, retryAt: Math.ceil(now + waitAfter(tries, interval)) }
}

/** Stored before a `reconcile` is called, since one that stops the process can record nothing afterwards. */
export const beforeLook = (before: Setback | null, now: number): Setback => ({
  ...(before ?? fresh),
  crashes: (before?.crashes ?? 0) + 1,
  retryAt: Math.ceil(now + LONGEST_BACKOFF)
})

export const afterLook = (before: Setback, interval: number, now: number): Setback => ({
  ...before,
  crashes: 0,
  retryAt: Math.ceil(now + waitAfter(before.tries, interval))
})

export interface Fault {
  readonly reason: string
  /** Whether it will be the same until someone changes the app or moves the run. */
  readonly lasts: boolean
}

/** After a try that left the run where it was. The sweep has counted its own tries already. */
export const afterTry = (before: Setback | null, fault: Fault | undefined, interval: number, now: number): Setback => {
  const counted = before !== null && before.retryAt > now ? before : backedOff(before, interval, now)
  return { ...counted, stalled: fault && (fault.lasts || counted.tries >= PATIENCE) ? fault.reason : null }
}
