import type { AgentEvent, EventOf } from "../contract/AgentEvent.js"
import type { ToolResult } from "../contract/Tool.js"

type Answer = EventOf<"effect.settled">

export const endings: ReadonlySet<string> = new Set(["run.completed", "run.failed", "run.cancelled", "run.limited"])

/** What people have said about a run's uncertain writes since it ended. */
export const lateAnswersIn = (events: ReadonlyArray<AgentEvent>): Array<Answer> => {
  const end = events.findLastIndex(({ kind }) => endings.has(kind))
  return end === -1 ? [] : events.slice(end).filter((event) => event.kind === "effect.settled")
}

const resultOf = ({ data: { resolution, actorId, reason } }: Answer): ToolResult =>
  resolution === "done"
    ? { status: "completed", output: `Done, as confirmed by ${actorId}.` }
    : { status: "failed", reason: reason ?? `it had no effect, as confirmed by ${actorId}` }

/** A call that the run closed as uncertain gets no second result, so the answer takes the place of the first. */
export const withLateAnswers = (events: ReadonlyArray<AgentEvent>): ReadonlyArray<AgentEvent> => {
  const results = new Map(lateAnswersIn(events).map((answer) => [answer.data.callId, resultOf(answer)]))
  if (results.size === 0) return events
  return events.map((event) => {
    if (event.kind !== "tool.completed" || event.data.result.status !== "uncertain") return event
    return { ...event, data: { ...event.data, result: results.get(event.data.callId) ?? event.data.result } }
  })
}
