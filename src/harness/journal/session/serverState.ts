import type { AgentEvent } from "../../../contract/AgentEvent.js"
import type { Extension } from "../../../contract/Extension.js"
import type { Selection } from "../../../contract/HistoryCut.js"
import { isJsonObject } from "../../../contract/Json.js"
import type { Message } from "../../../contract/Message.js"
import { transcriptOf } from "../../../lifecycle/transcript.js"

const RESPONSE_INFO = "wire.response"

interface Kept {
  readonly cut: Selection | undefined
  readonly startedAt: number
  readonly settledAt?: number | undefined
}

const omissionsOf = (selection: Selection | undefined): string =>
  JSON.stringify([selection?.omittedRuns ?? 0, selection?.reduced ?? [], selection?.writes ?? [], selection?.summary])

/** Whether the kept run at a place was shown what now comes before it, so that a server's copy of it is still right. */
export const sawTheSame = (now: Selection, runs: ReadonlyArray<Kept>): ((run: Kept, place: number) => boolean) => {
  const omissions = omissionsOf(now)
  const lastSettled = Math.max(...runs.flatMap(({ settledAt }) => settledAt ?? []))
  const uncut = omissionsOf(undefined)
  return ({ cut, startedAt }, place) =>
    startedAt > lastSettled && (cut?.keptRuns ?? place) === place && (cut ? omissionsOf(cut) : uncut) === omissions
}

// A named conversation is the caller's, and would get the whole history a second time.
const withoutId = (extension: Extension): Extension => {
  const { schema, data } = extension
  if (schema !== RESPONSE_INFO || !isJsonObject(data) || data.conversationId !== undefined) return extension
  const { id: _, ...rest } = data
  return { ...extension, data: rest }
}

/** A message that no request can name as `previous_response_id`, which would bring back what was cut. */
export const detached = (message: Message): Message =>
  message.role === "assistant" && message.extensions
    ? { ...message, extensions: message.extensions.map(withoutId) }
    : message

/** A run's transcript. A server's copy of what it said before its prompt last shrank still holds what was left out. */
export const detachedTranscriptOf = (events: ReadonlyArray<AgentEvent>): Array<Message> => {
  const transcript = transcriptOf(events)
  const shrank = events.findLastIndex(({ kind }) => kind === "history.cut" || kind === "history.compacted")
  if (shrank < 2) return transcript
  const before = transcriptOf(events.slice(0, shrank)).length
  return transcript.map((message, index) => (index < before ? detached(message) : message))
}
