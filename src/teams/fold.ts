import type { EventOf } from "../contract/AgentEvent.js"
import type { RunFailure } from "../contract/RunFailure.js"
import type { Pending } from "../contract/RunOutcome.js"
import type { RunUsage } from "../contract/Usage.js"
import type { Change, State } from "../lifecycle/State.js"
import { addCost, noUsage } from "../lifecycle/steps.js"
import type { Child } from "./contract.js"

type ChildEvent = EventOf<"child.reserved" | "child.started" | "child.waiting" | "child.ended">

const isDelegated = ({ calls }: State, child: Child): boolean =>
  calls.some(({ callId, stage }) => callId === child.callId && stage._tag === "Delegated")

/** The children whose calls have no result. One that went missing is no longer among them. */
export const awaitedChildren = (state: State): Array<Child> =>
  state.children.filter((child) => isDelegated(state, child))

export const openChildren = (state: State): Array<Child> =>
  state.children.filter((child) => child.result === undefined && isDelegated(state, child))

export const pendingInChildren = (state: State): Array<Pending> =>
  state.children.flatMap((child) => (child.result || isDelegated(state, child) ? child.pending : []))

const counts = [
  "inputTokens",
  "cachedInputTokens",
  "cacheWriteTokens",
  "outputTokens",
  "reasoningTokens",
  "totalTokens",
  "steps",
  "toolCalls"
] as const

/** Time is left out, since a child's passes within its parent's. */
const withSpending = (usage: RunUsage, now: RunUsage, before: RunUsage = noUsage()): RunUsage => {
  const costUsd = now.costUsd === undefined ? undefined : now.costUsd - (before.costUsd ?? 0)
  const sum = { ...usage, ...addCost(usage, { costUsd, costPartial: now.costPartial }) }
  for (const count of counts) sum[count] += now[count] - before[count]
  const unanswered = {
    inputTokens: usage.unanswered.inputTokens + now.unanswered.inputTokens - before.unanswered.inputTokens,
    costUsd: usage.unanswered.costUsd + now.unanswered.costUsd - before.unanswered.costUsd
  }
  return { ...sum, estimated: usage.estimated || now.estimated, unanswered }
}

/** Such a team would do the same again, so its whole tree fails. */
const isTeamFault = (error: RunFailure | undefined): boolean =>
  error?._tag === "LimitExceeded" && ["maxAgentDepth", "maxChildren", "maxHandoffs"].includes(error.limit)

export const advanceChild = (state: State, { kind, data }: ChildEvent): Change => {
  const { children, calls } = state
  if (kind === "child.reserved") {
    const index = calls.findIndex(({ callId, stage }) => callId === data.callId && stage._tag === "Started")
    const call = calls[index]
    if (call === undefined) return `call ${data.callId} has not started`
    const kept = children.filter((child) => isDelegated(state, child) || (child.result && child.pending.length > 0))
    return {
      calls: calls.with(index, { ...call, stage: { _tag: "Delegated" } }),
      children: [...kept, { ...data, started: false, pending: [] }]
    }
  }
  const index = children.findIndex(({ runId }) => runId === data.runId)
  const child = children[index]
  if (child === undefined) return `there is no child ${data.runId}`
  if (kind === "child.started") return { children: children.with(index, { ...child, started: true }) }
  const { head, usage, pending } = data
  const standing = { ...child, head, usage, pending }
  const spent = withSpending(state.usage, usage, child.usage)
  if (kind === "child.waiting") {
    if (head.sequence <= (child.head?.sequence ?? -1)) return `it says nothing new of child ${child.runId}`
    return { usage: spent, children: children.with(index, standing) }
  }
  if (child.result) return `child ${child.runId} has ended`
  return {
    usage: spent,
    children: children.with(index, { ...standing, result: data.result }),
    earlierWrites: data.status === "succeeded" ? state.earlierWrites : [...state.earlierWrites, ...data.writeDigests],
    mustFail: state.mustFail ?? (isTeamFault(data.error) ? data.error : undefined)
  }
}

export const changeAgent = (state: State, { data }: EventOf<"agent.changed">): Change =>
  data.from === state.agent
    ? { agent: data.to, handoffs: state.handoffs + 1, definition: data, reference: undefined }
    : `the run is with ${state.agent}`
