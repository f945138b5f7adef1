import type { AgentEvent } from "../contract/AgentEvent.js"
import type { Json } from "../contract/Json.js"
import type { RunOutcome } from "../contract/RunOutcome.js"
import type { EffectClass, ToolResult } from "../contract/Tool.js"
import type { Cost } from "../display/figures.js"
import type { CaseTurn, EvalCase } from "./EvalCase.js"

/** One tool call, and what became of it. */
export interface Call {
  readonly turn: number
  /** Of its proposal. A call can be given as evidence as it is. */
  readonly sequence: number
  readonly callId: string
  readonly tool: string
  /** As the model wrote it. */
  readonly input: Json
  /** As it was put to an approver or run, where that is recorded: with the defaults that its schema fills in. */
  readonly normalisedInput?: Json | undefined
  /** Absent for a tool that the agent does not have. */
  readonly effect: EffectClass | undefined
  /** The provider runs it. */
  readonly native: boolean
  /** The approval that was in force when it started, or the last decision if it never did. */
  readonly decision?: "approve" | "reject" | undefined
  readonly started: boolean
  /** The run of the subagent that it called, whose own calls follow it and have its `sequence`. */
  readonly childId?: string | undefined
  /** Absent while it waits. */
  readonly result?: ToolResult | undefined
}

export interface Turn {
  readonly turn: number
  /** Its output is in its JSON form. */
  readonly outcome: RunOutcome
  readonly events: ReadonlyArray<AgentEvent>
  /** The events of its subagents' runs at every depth, by run id. */
  readonly children: ReadonlyMap<string, ReadonlyArray<AgentEvent>>
}

export interface Usage {
  readonly inputTokens: number
  readonly outputTokens: number
  readonly totalTokens: number
  readonly steps: number
  readonly toolCalls: number
  /** Absent when a model call or a hosted tool had no known price. */
  readonly costUsd?: number | undefined
  /** Pauses are left out. */
  readonly latencyMillis: number
  readonly estimated: boolean
}

/** One trial of a case: a harness run for each of its turns. */
export interface Run {
  readonly turns: ReadonlyArray<Turn>
  /** The last turn's. */
  readonly outcome: RunOutcome
  readonly calls: ReadonlyArray<Call>
  readonly usage: Usage
}

export const turnsOf = ({ turns, task = "", attachments }: EvalCase): ReadonlyArray<CaseTurn> =>
  turns ?? [{ task, attachments }]

export const callsOf = (events: ReadonlyArray<AgentEvent>, turn: number): Array<Call> => {
  const calls = new Map<string, Call>()
  const change = (callId: string, fields: (call: Call) => Partial<Call>): void => {
    const call = calls.get(callId)
    if (call) calls.set(callId, { ...call, ...fields(call) })
  }
  for (const { kind, data, sequence } of events) {
    if (kind === "tool.proposed") {
      const { callId, tool, input, effect, native = false } = data
      calls.set(callId, { turn, sequence, callId, tool, input, effect, native, started: false })
    } else if (kind === "approval.decided" || kind === "approval.voided") {
      const decision = kind === "approval.decided" ? data.verdict : undefined
      change(data.callId, ({ started }) => (started ? {} : { decision }))
    } else if (kind === "approval.requested") change(data.callId, () => ({ normalisedInput: data.input }))
    else if (kind === "approval.edited")
      change(data.callId, () => ({ normalisedInput: data.input, decision: "approve" }))
    else if (kind === "child.reserved") change(data.callId, () => ({ childId: data.runId }))
    else if (kind === "tool.started") {
      change(data.callId, ({ normalisedInput }) => ({
        started: true,
        effect: data.effect,
        normalisedInput: data.input ?? normalisedInput
      }))
    } else if (kind === "tool.completed") change(data.callId, () => ({ result: data.result }))
    else if (kind === "tool.uncertain") {
      change(data.callId, () => ({ result: { status: "uncertain", reason: data.reason } }))
    }
  }
  return [...calls.values()]
}

/** A write that changed something, or may have. */
export const tookEffect = ({ effect, started, result, childId }: Call): boolean =>
  started && childId === undefined && effect !== "read" && result?.status !== "failed" && result?.status !== "denied"

export const sum = (amounts: ReadonlyArray<number>): number => amounts.reduce((total, amount) => total + amount, 0)

/** A cost that is unknown in part is unknown. */
export const sumKnown = (amounts: ReadonlyArray<number | undefined>): number | undefined =>
  amounts.every((amount) => amount !== undefined) ? sum(amounts) : undefined

/** What has no price could have cost anything. */
export const wholeCost = ({ costUsd, costPartial }: Cost): number | undefined => (costPartial ? undefined : costUsd)

export const usageOf = (turns: ReadonlyArray<Turn>): Usage => {
  const usages = turns.map(({ outcome }) => outcome.usage)
  return {
    inputTokens: sum(usages.map((usage) => usage.inputTokens)),
    outputTokens: sum(usages.map((usage) => usage.outputTokens)),
    totalTokens: sum(usages.map((usage) => usage.totalTokens)),
    steps: sum(usages.map((usage) => usage.steps)),
    toolCalls: sum(usages.map((usage) => usage.toolCalls)),
    costUsd: sumKnown(usages.map(wholeCost)),
    latencyMillis: sum(usages.map((usage) => usage.durationMillis)),
    estimated: usages.some((usage) => usage.estimated)
  }
}

const callsOfTeam = (
  { turn, children }: Pick<Turn, "turn" | "children">,
  events: ReadonlyArray<AgentEvent>
): Array<Call> =>
  callsOf(events, turn).flatMap((call) => {
    const below = call.childId === undefined ? [] : (children.get(call.childId) ?? [])
    return [call, ...callsOfTeam({ turn, children }, below).map((each) => ({ ...each, sequence: call.sequence }))]
  })

/** `last` is the last of `turns`. */
export const runOf = (turns: ReadonlyArray<Turn>, last: Turn): Run => ({
  turns,
  outcome: last.outcome,
  calls: turns.flatMap((turn) => callsOfTeam(turn, turn.events)),
  usage: usageOf(turns)
})

/** Why a run stopped, as a scorecard counts it. */
export const stopReasonOf = (outcome: RunOutcome): string => {
  if (outcome.status === "limited") return outcome.stopReason
  if (outcome.status !== "failed") return outcome.status
  return outcome.error._tag === "ModelError" ? `ModelError:${outcome.error.reason}` : outcome.error._tag
}
