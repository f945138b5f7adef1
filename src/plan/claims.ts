import { announceEscalations } from "../approvals/escalation.js"
import { voidApproval } from "../approvals/plan.js"
import type { AgentEvent, DataOf, Draft } from "../contract/AgentEvent.js"
import { canonicalJson } from "../contract/Json.js"
import { specsOf, type ToolResult } from "../contract/Tool.js"
import { expiryOf, pendingOf } from "../lifecycle/pending.js"
import type { State } from "../lifecycle/State.js"
import { expireWait } from "../waits/plan.js"
import { confirm, effectOf, markUncertain } from "./drafts.js"
import { closeCalls, overLimit } from "./endings.js"
import type { Setup } from "./types.js"

/** What to append, and whether that makes its writer the run's owner. */
export interface Claim {
  readonly drafts: ReadonlyArray<Draft>
  readonly owns: boolean
  /** Whether the run may be what stops its owners, and so had better not run beside another such. */
  readonly isSuspect?: boolean
}

/** Who takes the run up, and with which agent. */
export interface Claimant extends Pick<Setup, "identity" | "tools" | "limits"> {
  readonly actorId: string
  readonly instructions: string
  readonly now: number
}

export const ABANDONED = "its owner stopped before recording a result"

const nothing: Claim = { drafts: [], owns: false }

/** What can be recorded of a claim by someone who may not take the run. */
export const withoutOwning = ({ drafts }: Claim): Claim => {
  const takeover = drafts.findIndex(({ kind }) => kind === "run.resumed" || kind === "run.recovered")
  return { drafts: drafts.slice(0, takeover), owns: false }
}

/** The instructions and tools that the model will now be given, where they are not the recorded ones. */
const definitionOf = (claimant: Claimant, { definition }: State): DataOf<"run.resumed">["definition"] => {
  const specs = specsOf(claimant.tools)
  const instructions = claimant.instructions === definition.instructions ? undefined : claimant.instructions
  const tools = canonicalJson(specs) === canonicalJson(definition.tools) ? undefined : specs
  return instructions === undefined && tools === undefined ? undefined : { instructions, tools }
}

/** A child closes its own. `sequence` is the place of the first draft. */
const closeExpired = ({ identity, now }: Claimant, state: State, sequence: number): Array<Draft> => {
  const drafts: Array<Draft> = []
  for (const entry of pendingOf(state)) {
    if (entry.kind === "deferred_model" || entry.child || expiryOf(entry) > now) continue
    const call = state.calls.find(({ callId }) => callId === entry.callId)
    if (call === undefined) continue
    drafts.push(
      ...(entry.kind === "approval"
        ? voidApproval(call, "expired")
        : expireWait(identity, state, sequence + drafts.length, call))
    )
  }
  return drafts
}

/** Goes on from the pause at `sequence`, if all that it waits for has been answered, found to be done or has expired. */
export const resume = (
  claimant: Claimant,
  state: State,
  sequence: number,
  reconciled: ReadonlyMap<string, ToolResult>
): Claim => {
  const { actorId, now } = claimant
  if (state.phase._tag !== "Paused" || state.phase.sequence !== sequence) return nothing
  const drafts: Array<Draft> = []
  let waits = false
  for (const entry of pendingOf(state)) {
    const found = reconciled.get(entry.id)
    const call = state.calls.find(({ stage }) => stage._tag === "Uncertain" && stage.pendingId === entry.id)
    if (found && call) drafts.push(...confirm(call, entry.id, found))
    else waits ||= expiryOf(entry) > now
  }
  if (waits && !state.cancelRequest) return { drafts: [...drafts, ...announceEscalations(state, now)], owns: false }
  drafts.push({ kind: "run.resumed", data: { actorId, definition: definitionOf(claimant, state) } })
  return { drafts: [...drafts, ...closeExpired(claimant, state, state.length + drafts.length)], owns: true }
}

const fruitlessRecoveries = (events: ReadonlyArray<AgentEvent>): number => {
  const progress = events.findLastIndex(
    ({ kind }) =>
      kind === "model.completed" || kind === "tool.completed" || kind === "run.paused" || kind === "child.ended"
  )
  return events.slice(progress + 1).filter(({ kind }) => kind === "run.recovered").length
}

/** Takes a run from the queue, or over from an owner that is gone, or ends one that has killed too many owners. */
export const recover = (
  claimant: Claimant,
  state: State,
  events: ReadonlyArray<AgentEvent>,
  forced: boolean
): Claim => {
  const { actorId, identity, limits } = claimant
  if (state.phase._tag !== "Running") return nothing
  const definition = definitionOf(claimant, state)
  if (state.queued) return { drafts: [{ kind: "run.resumed", data: { actorId, definition } }], owns: true }
  const takeover: Draft = { kind: "run.recovered", data: { actorId, forced, definition } }
  const fruitless = fruitlessRecoveries(events)
  if (!forced && fruitless >= limits.maxRecoveries) {
    const doubts = closeCalls(identity, state, state.length + 1, ABANDONED)
    const ending: Draft = state.cancelRequest
      ? { kind: "run.cancelled", data: state.cancelRequest }
      : overLimit(limits, "maxRecoveries", "Every owner of the run stopped at the same step")
    return { drafts: [takeover, ...doubts, ending], owns: false }
  }
  const lost = state.calls.filter((call) => {
    const effect = effectOf(claimant, call)
    const repeatable = effect === "read" || (effect === "idempotent" && !call.native && claimant.tools.has(call.tool))
    return call.stage._tag === "Started" && !repeatable
  })
  return {
    drafts: [
      takeover,
      ...markUncertain(identity, state.length + 1, lost, ABANDONED),
      ...closeExpired(claimant, state, state.length + 1 + lost.length)
    ],
    owns: true,
    isSuspect: fruitless > 0 || limits.maxRecoveries <= 1
  }
}
