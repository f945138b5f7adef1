import type { AgentEvent, DataOf } from "../../../contract/AgentEvent.js"
import type { AuditRecord } from "../../../contract/AuditRecord.js"
import type { RunOutcome } from "../../../contract/RunOutcome.js"
import type { Entry } from "../../../store/RunStore.js"
import type { Link } from "../engine/Link.js"

/** A run as the store has it at the end. */
export interface Stored {
  readonly link: Link
  readonly entries: ReadonlyArray<Entry>
  readonly events: ReadonlyArray<AgentEvent>
  readonly record: AuditRecord
  readonly outcome: RunOutcome | undefined
}

export const nameOf = (label: string, tool: string): string => `call ${label} (${tool})`

/** A model call that was answered. */
export interface Answered {
  readonly asked: DataOf<"model.started">
  readonly tokens: DataOf<"model.completed">["usage"]
  readonly costUsd: number
}

export const answeredIn = ({ events }: Stored): Array<Answered> => {
  const steps = new Map(events.flatMap(({ kind, data }) => (kind === "model.started" ? [[data.step, data]] : [])))
  return events.flatMap(({ kind, data }) => {
    const asked = kind === "model.completed" && steps.get(data.step)
    return asked ? { asked, tokens: data.usage, costUsd: data.costUsd ?? 0 } : []
  })
}

export const sumOf = <A>(items: Iterable<A>, amountOf: (item: A) => number): number =>
  Array.from(items).reduce((sum, item) => sum + amountOf(item), 0)

/** By how much a call cost more than was set aside for it. */
export const costPastEstimate = ({ asked, costUsd }: Answered): number =>
  Math.max(costUsd - (asked.estimate.maxCostUsd ?? 0), 0)
