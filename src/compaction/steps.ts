import { messagesTokens } from "../contract/estimate.js"
import type { Message } from "../contract/Message.js"
import type { Sizes } from "./sizes.js"

/** Whether the next thing to happen is a model call. Until then a prompt is left as it is, open calls and all. */
export const awaitsModel = (transcript: ReadonlyArray<Message>): boolean => {
  const last = transcript.at(-1)
  if (last?.role !== "assistant") return true
  return last.finishReason === "pause" && !last.content.some((part) => part.type === "tool-call")
}

/** A response is never parted from its results. */
const stepsIn = (messages: ReadonlyArray<Message>): Array<Array<Message>> => {
  const steps: Array<Array<Message>> = []
  for (const message of messages) {
    if (message.role === "tool") steps.at(-1)?.push(message)
    else steps.push([message])
  }
  return steps
}

/** The oldest of these messages' steps, so that the rest take a third of `room`. The last stays if it fits at all. */
export const stepsToSummarise = (
  messages: ReadonlyArray<Message>,
  room: number,
  { notice }: Sizes
): Array<Array<Message>> => {
  const steps = stepsIn(messages)
  let kept = 0
  for (let last = steps.at(-1); last; last = steps.at(-1)) {
    const allowed = kept === 0 ? room - notice : (room - notice) / 3
    kept += messagesTokens(last)
    if (kept > allowed) break
    steps.pop()
  }
  return steps
}
