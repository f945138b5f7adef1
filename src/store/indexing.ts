// What the store keeps beside a journal, derived from its events: by each append, and by the migration for older runs.
import { createHash } from "node:crypto"
import type { AgentEvent, EventOf } from "../contract/AgentEvent.js"
import { clip } from "../contract/describe.js"
import { RunSummary } from "../contract/RunView.js"
import type { State } from "../lifecycle/State.js"
import { noTokens } from "../lifecycle/steps.js"
import type { Spending } from "./RunStore.js"

type Events = ReadonlyArray<AgentEvent>

const TASK_PREVIEW_LENGTH = 200
// A provider names its models as it likes, and an index takes only so much.
const MAX_MODEL_LENGTH = 256

/** Digests, since metadata can be longer than an index allows. */
export const labelsOf = (metadata: Readonly<Record<string, string>> = {}): Array<string> =>
  Object.entries(metadata).map((pair) =>
    createHash("sha256").update(JSON.stringify(pair)).digest("base64url").slice(0, 22)
  )

/** The event sought is near, so looking back from a place does not grow with the journal. */
const lastBefore = <Found extends AgentEvent>(
  events: Events,
  place: number,
  isSought: (event: AgentEvent) => event is Found
): Found | undefined => {
  for (let at = place - 1; at >= 0; at--) {
    const event = events[at]
    if (event && isSought(event)) return event
  }
  return undefined
}

const tellsOfEffect = ["tool.proposed", "tool.started", "child.reserved", "effect.settled"] as const

/** A call that was settled is counted then, a child's writes at its end, and an inherited one in the run that made it. */
const writesAt = (events: Events, { kind, data, sequence }: AgentEvent): number => {
  if (kind === "child.ended") return data.writes.length
  if (kind === "effect.settled") return Number(data.resolution === "done")
  if (kind !== "tool.completed" || data.result.status !== "completed") return 0
  const last = lastBefore(
    events,
    sequence,
    (event): event is EventOf<(typeof tellsOfEffect)[number]> =>
      "callId" in event.data && event.data.callId === data.callId && tellsOfEffect.some((kind) => kind === event.kind)
  )
  return Number(last !== undefined && "effect" in last.data && last.data.effect !== "read")
}

/** How many writes took effect with the events from one place up to another. */
export const writesIn = (events: Events, from = 0, to = events.length): number =>
  events.slice(from, to).reduce((writes, event) => writes + writesAt(events, event), 0)

export const Summary = RunSummary.pick("task", "costUsd", "costPartial", "writes")
export type Summary = typeof Summary.Type

export const summaryOf = ({ started, usage: { costUsd, costPartial } }: State, writes: number): Summary => ({
  task: clip(started.request.task, TASK_PREVIEW_LENGTH),
  costUsd,
  costPartial,
  writes
})

const spendingAt = (
  events: Events,
  { data, sequence, occurredAt }: EventOf<"model.completed" | "model.failed">,
  agent: string,
  provider: string
): Spending => {
  const start = lastBefore(
    events,
    sequence,
    (event): event is EventOf<"model.started"> => event.kind === "model.started" && event.data.step === data.step
  )?.data
  const { usage, costUsd, costPartial } = data
  const { inputTokens, cachedInputTokens, cacheWriteTokens, outputTokens, reasoningTokens } = usage ?? noTokens
  return {
    day: occurredAt.slice(0, 10),
    agent,
    model: clip(start?.model ?? start?.origin ?? provider, MAX_MODEL_LENGTH),
    calls: 1,
    inputTokens,
    cachedInputTokens,
    cacheWriteTokens,
    outputTokens,
    reasoningTokens,
    costUsd: (usage && costUsd) ?? 0,
    unpricedCalls: Number(usage !== undefined && (costUsd === undefined || costPartial === true)),
    unpricedTokens: costUsd === undefined ? inputTokens + outputTokens : 0
  }
}

/** The model calls that ended from a place on, where `state` follows the last event. */
export const spendingIn = (events: Events, from: number, state: State): Array<Spending> => {
  const spending: Array<Spending> = []
  let { agent } = state
  let { provider } = state.manifest
  for (const event of events.slice(from, state.length).reverse()) {
    if (event.kind === "agent.changed") agent = event.data.from
    else if (event.kind === "run.migrated") provider = event.data.from
    else if (event.kind === "model.completed" || event.kind === "model.failed") {
      spending.push(spendingAt(events, event, agent, provider))
    }
  }
  return spending
}
