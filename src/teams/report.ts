import type { AgentEvent } from "../contract/AgentEvent.js"
import { clip } from "../contract/describe.js"
import type { Head } from "../contract/RunOutcome.js"
import type { ToolResult } from "../contract/Tool.js"
import { callsIn } from "../lifecycle/auditedCalls.js"
import { pendingOf } from "../lifecycle/pending.js"
import { isFinal, type Phase, type State, statusOf } from "../lifecycle/State.js"
import { completedWith } from "../plan/results.js"
import { writeDigestsOf } from "../plan/successor.js"
import type { Limits } from "../plan/types.js"
import type { ChildWrite, Report } from "./contract.js"

const MAX_INPUT_LENGTH = 500

interface Run {
  readonly state: State
  readonly events: ReadonlyArray<AgentEvent>
  readonly head: Head
}

const writesOf = ({ state: { runId }, events }: Run): Array<ChildWrite> =>
  callsIn(events).flatMap(({ tool, effect, input, summary, result, child }) => {
    if (child) return child.writes ?? []
    if (effect === "read" || result?.status !== "completed") return []
    return { runId, tool, input: clip(JSON.stringify(input), MAX_INPUT_LENGTH), summary }
  })

const howItStopped = (phase: Phase): string => {
  if (phase._tag === "Failed") return `failed: ${phase.error.message}`
  if (phase._tag === "Limited") return `reached a limit (${phase.stopReason})`
  return phase._tag === "Cancelled" && phase.reason ? `was cancelled: ${phase.reason}` : "was cancelled"
}

/** A failure says that nothing happened, so a child that broke off after a write gives an account instead. */
const resultOf = (state: State, writes: ReadonlyArray<ChildWrite>, limits: Limits): ToolResult => {
  const { phase, started } = state
  if (phase._tag === "Succeeded") return completedWith(JSON.stringify(phase.output), limits)
  const reason = clip(`the agent ${started.agent} ${howItStopped(phase)}`)
  const done = writes.map(({ tool, input }) => `${tool} ${input}`)
  const unknown = pendingOf(state).flatMap((entry) =>
    entry.kind === "uncertain_effect" ? `${entry.tool} ${clip(JSON.stringify(entry.input), MAX_INPUT_LENGTH)}` : []
  )
  if (done.length + unknown.length === 0) return { status: "failed", reason }
  return completedWith(JSON.stringify({ unfinished: reason, doneSoDoNotRepeat: done, mayBeDone: unknown }), limits)
}

/** A child as its parent records it. */
export const reportOf = (run: Run, limits: Limits): Report => {
  const { state, head } = run
  const { runId, agent, queued, usage, phase } = state
  const pending = pendingOf(state).map((entry) => ({ ...entry, child: entry.child ?? { runId, agent } }))
  if (!isFinal(state)) return { queued, head, usage, pending }
  const writes = writesOf(run)
  const error = phase._tag === "Failed" ? phase.error : undefined
  const end = {
    status: statusOf(state),
    error,
    result: resultOf(state, writes, limits),
    writes,
    writeDigests: writeDigestsOf(run)
  }
  return { queued, head, usage, pending, end }
}
