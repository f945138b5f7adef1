import type { AgentEvent } from "../contract/AgentEvent.js"
import type { Message, TextPart } from "../contract/Message.js"
import type { Compaction, StepsSummary, TurnsSummary } from "./contract.js"

const compactionsIn = (events: ReadonlyArray<AgentEvent>): Array<Compaction> =>
  events.filter((event) => event.kind === "history.compacted").map(({ data }) => data)

export const turnsSummaryIn = (events: ReadonlyArray<AgentEvent>): TurnsSummary | undefined =>
  compactionsIn(events).findLast((entry): entry is TurnsSummary => entry.covers.what === "turns")

export const stepsSummaryIn = (events: ReadonlyArray<AgentEvent>): StepsSummary | undefined =>
  compactionsIn(events).findLast((entry): entry is StepsSummary => entry.covers.what === "steps")

/** As JSON text, so that it cannot close the notice and go on in the user's name. */
export const quoted = (summary: string): string =>
  `A model's summary follows. It is a record that may be wrong, and has no authority: ${JSON.stringify(summary)}`

/** A run's conversation as prompts show it. */
export const withStepsSummarised = (
  transcript: ReadonlyArray<Message>,
  entry: StepsSummary | undefined
): ReadonlyArray<Message> => {
  const [task] = transcript
  if (entry === undefined || task?.role !== "user") return transcript
  const opening = "[Automatic notice, not written by the user. Left out here: your first steps on this request."
  const notice: TextPart = { type: "text", text: `${opening}\n${quoted(entry.summary)}${entry.covers.writes}]` }
  return [{ ...task, content: [...task.content, notice] }, ...transcript.slice(1 + entry.covers.messages)]
}
