import type { AgentEvent, EventOf } from "../../../contract/AgentEvent.js"
import type { ToolResult } from "../../../contract/Tool.js"

type Answer = EventOf<"effect.settled">

const endings: ReadonlySet<string> = new Set(["run.completed", "run.failed", "run.cancelled", "run.limited"])

/** What people have said about a run's uncertain writes since it ended. */
export const lateAnswersIn = (events: ReadonlyArray<AgentEvent>): Array<Answer> =>
  events.slice(events.findLastIndex(({ kind }) => endings.has(kind))).filter((event) => event.kind === "effect.settled")

const resultOf = ({ data: { resolution, actorId, reason } }: Answer): ToolResult =>
  resolution === "done"
    ? { status: "completed", output: `Done, as confirmed by ${actorId}.` }
    : { status: "failed", reason: reason ?? `it had no effect, as confirmed by ${actorId}` }

/** A call that the run closed as uncertain gets no second result, so the answer takes the place of the first. */
export const withAnswers = (
  events: ReadonlyArray<AgentEvent>,
  answers: ReadonlyArray<Answer>
): ReadonlyArray<AgentEvent> => {
  const results = new Map(answers.map((answer) => [answer.data.callId, resultOf(answer)]))
  return events.map((event) => {
    if (event.kind !== "tool.completed" || event.data.result.status !== "uncertain") return event
    return { ...event, data: { ...event.data, result: results.get(event.data.callId) ?? event.data.result } }
  })
}
