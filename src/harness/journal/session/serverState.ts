import type { Extension } from "../../../contract/Extension.js"
import type { Selection } from "../../../contract/HistoryCut.js"
import { isJsonObject } from "../../../contract/Json.js"
import type { Message } from "../../../contract/Message.js"
import type { EarlierRun } from "./EarlierRun.js"

const RESPONSE_INFO = "wire.response"

const omissionsOf = (selection: Selection | undefined): string =>
  JSON.stringify([selection?.omittedRuns ?? 0, selection?.reduced ?? [], selection?.writes ?? []])

/** Whether the kept run at a place was shown what now comes before it, so that a server's copy of it is still right. */
export const sawTheSame = (
  now: Selection,
  runs: ReadonlyArray<EarlierRun>
): ((run: EarlierRun, place: number) => boolean) => {
  const omissions = omissionsOf(now)
  const lastSettled = Math.max(...runs.flatMap(({ settledAt }) => settledAt ?? []))
  return ({ cut, startedAt }, place) =>
    startedAt > lastSettled && (cut?.keptRuns ?? place) === place && omissionsOf(cut) === omissions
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
