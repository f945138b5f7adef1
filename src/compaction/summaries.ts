import type { AgentEvent } from "../contract/AgentEvent.js"
import type { Message, TextPart } from "../contract/Message.js"
import type { Compaction, StepsSummary, TurnsSummary } from "./contract.js"

const STEPS_NOTICE = "[Automatic notice, not written by the user. Left out here: the first "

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
  const { messages, writes } = entry.covers
  const opening = `${STEPS_NOTICE}${messages} messages after this request.`
  const notice: TextPart = { type: "text", text: `${opening}\n${quoted(entry.summary)}${writes}]` }
  return [{ ...task, content: [...task.content, notice] }, ...transcript.slice(1 + messages)]
}

/** How many messages a summary stands for, if this is a task that `withStepsSummarised` has added its notice to. */
export const summarisedAfter = (task: Message): number | undefined => {
  const notice = task.role === "user" && task.content.length > 1 ? task.content.at(-1) : undefined
  if (notice?.type !== "text" || !notice.text.startsWith(STEPS_NOTICE)) return undefined
  return Number.parseInt(notice.text.slice(STEPS_NOTICE.length), 10)
}
