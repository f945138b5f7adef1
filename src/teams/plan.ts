import type { Draft } from "../contract/AgentEvent.js"
import { specsOf } from "../contract/Tool.js"
import { digest } from "../lifecycle/digest.js"
import type { Call, State } from "../lifecycle/State.js"
import { completion, finish, markUncertain, roleOf } from "../plan/drafts.js"
import { failed, overLimit } from "../plan/endings.js"
import type { Ending, Errand, Known, Plan, Role, Ruling, Setup } from "../plan/types.js"
import type { Child, Report } from "./contract.js"
import { awaitedChildren, openChildren } from "./fold.js"
import { shareOf } from "./share.js"

type Subagent = Extract<Role, { readonly kind: "subagent" }>

/** The agents that the runs from the root down to this one were started for. */
export const lineageOf = ({ started }: State): Array<string> => [...(started.parent?.agents ?? []), started.agent]

const subagentCalls = (setup: Setup, { calls }: State): Array<Call> =>
  calls.filter((call) => roleOf(setup, call)?.kind === "subagent")

/** The ending of a run whose team would go round in a circle, or grow past a limit. */
export const pastLimit = (setup: Setup, state: State, role: Role): Ending | undefined => {
  const { limits } = setup
  if (role.kind === "handoff" && state.handoffs >= limits.maxHandoffs)
    return overLimit(limits, "maxHandoffs", `The agents keep handing off, last from ${state.agent} to ${role.to}`)
  if (role.kind !== "subagent") return undefined
  const above = lineageOf(state)
  const path = [...above, role.agent.name].join(" > ")
  if (above.includes(role.agent.name))
    return failed({ _tag: "LimitExceeded", limit: "maxAgentDepth", message: `The agents delegate in a cycle: ${path}` })
  if (above.length > limits.maxAgentDepth)
    return overLimit(limits, "maxAgentDepth", `Subagents are nested too deep: ${path}`)
  const { length } = subagentCalls(setup, state)
  return length > limits.maxChildren
    ? overLimit(limits, "maxChildren", `The model called ${length} subagents at once`)
    : undefined
}

/** Follows the call's `tool.started`. The child's id comes from the call, so that a crash cannot make two. */
export const reserveChild = (setup: Setup, state: State, call: Call, role: Subagent, { json }: Ruling): Draft => {
  const { callId, tool, attempts } = call
  const siblings = subagentCalls(setup, state).filter(
    ({ stage }) => !["Delegated", "Refused", "Finished"].includes(stage._tag)
  )
  const runId = `child-${digest(setup.identity.hash, callId, attempts)}`
  const { task } = json as { readonly task: string }
  const budget = shareOf(state, siblings.length, role.budget)
  return { kind: "child.reserved", data: { callId, tool, runId, agent: role.agent.name, task, budget } }
}

/** Follows the call's `tool.started`, when all else in its batch has finished. */
export const handOff = (setup: Setup, state: State, call: Call, to: string): Array<Draft> => {
  const target = setup.team?.get(to)
  if (target === undefined)
    return [completion(call, { status: "failed", reason: `there is no agent ${to} to hand to` })]
  const others = state.calls.filter(
    (other) => other !== call && other.stage._tag !== "Finished" && roleOf(setup, other)?.kind === "handoff"
  )
  const tools = specsOf(target.tools)
  return [
    ...others.map((other) =>
      completion(other, { status: "failed", reason: `the conversation has gone to ${to} instead` })
    ),
    completion(call, { status: "completed", output: `The conversation is now with ${to}.` }),
    { kind: "agent.changed", data: { from: state.agent, to, instructions: target.instructions, tools } }
  ]
}

/**
 * What a parent's journal lacks of a child's. A child that has ended with uncertain writes is waited for, so that the
 * model hears what became of them, unless the parent is `closing`.
 */
export const newsOf = (child: Child, { queued, end, ...standing }: Report, closing: boolean): Array<Draft> => {
  const { callId, tool, runId } = child
  const about = { callId, tool, runId }
  const drafts: Array<Draft> = child.started ? [] : [{ kind: "child.started", data: about }]
  const gain = standing.head.sequence - (child.head?.sequence ?? -1)
  if (end && child.result === undefined && gain >= 0 && (closing || standing.pending.length === 0))
    drafts.push({ kind: "child.ended", data: { ...about, ...standing, ...end } })
  else if (gain > 0 && !queued) drafts.push({ kind: "child.waiting", data: { ...about, ...standing } })
  return drafts
}

const isClosing = ({ cancelRequest }: State, { stop }: Known): boolean =>
  cancelRequest !== undefined || (typeof stop === "object" && stop.kind !== "run.paused")

const draftsAbout = ({ identity }: Setup, state: State, known: Known, child: Child): Array<Draft> => {
  const call = state.calls.find(({ callId }) => callId === child.callId) ?? child
  if (child.result) return [finish(state, call, child.result)]
  const { found } = known.children.get(child.runId) ?? {}
  if (found === undefined) return []
  // It may have acted, so it is never started afresh.
  if (found === "missing") return markUncertain(identity, state.length, [call], `its run ${child.runId} is missing`)
  if ("refused" in found) return [finish(state, call, { status: "failed", reason: found.refused })]
  return newsOf(child, found, isClosing(state, known))
}

/** Records what has become of the first child of which there is news. */
export const recordChildren = (setup: Setup, state: State, known: Known): Plan | undefined => {
  for (const child of awaitedChildren(state)) {
    const drafts = draftsAbout(setup, state, known, child)
    if (drafts.length > 0) return { drafts, save: "soon" }
  }
  return undefined
}

const visit = (children: ReadonlyArray<Child>, to: Errand): Plan | undefined =>
  children.length === 0
    ? undefined
    : { save: "now", next: { _tag: "VisitChildren", runIds: children.map(({ runId }) => runId), to } }

/** Creates the children that are reserved, and then drives together all that may be able to go on. */
export const driveChildren = (state: State, known: Known): Plan | undefined => {
  const open = openChildren(state)
  const mayGoOn = ({ runId, pending }: Child): boolean => pending.length === 0 || !known.children.get(runId)?.driven
  return (
    visit(
      open.filter(({ started }) => !started),
      "create"
    ) ?? visit(open.filter(mayGoOn), "drive")
  )
}

/** No child outlives its parent. */
export const closeChildren = (state: State, known: Known): Plan | undefined =>
  isClosing(state, known) ? visit(openChildren(state), "close") : undefined
