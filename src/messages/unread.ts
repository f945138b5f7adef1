import type { AgentEvent } from "../contract/AgentEvent.js"
import type { State } from "../lifecycle/State.js"
import type { Undelivered } from "./contract.js"

/**
 * A message has its place in the transcript before the model call that reads it is permitted. Where the run broke off
 * between the two, that delivery does not count.
 */
export const withoutUnread = (events: ReadonlyArray<AgentEvent>): ReadonlyArray<AgentEvent> => {
  const last = events.findLastIndex(({ kind, data }) => kind === "model.started" && !data.nested)
  const since = events.slice(last + 1)
  const brokeOff = since.some(({ kind }) => kind === "run.failed" || kind === "run.cancelled" || kind === "run.limited")
  return brokeOff ? events.filter(({ kind }, place) => place < last || kind !== "message.delivered") : events
}

/** What an outcome lists: the messages that wait, were stopped, or were delivered to a model call that never came. */
export const undeliveredIn = (
  { undelivered, phase }: State,
  events: ReadonlyArray<AgentEvent>
): Array<Omit<Undelivered, "passed">> => {
  const waiting = undelivered.map(({ passed: _, ...message }) => message)
  if (phase._tag === "Succeeded" || phase._tag === "Paused") return waiting
  const listed = new Map<string, Undelivered>()
  for (const { kind, data } of withoutUnread(events)) {
    if (kind === "message.received") listed.set(data.messageId, { messageId: data.messageId, text: data.text })
    if (kind === "message.delivered") listed.delete(data.messageId)
  }
  for (const message of waiting) listed.set(message.messageId, message)
  return [...listed.values()]
}
