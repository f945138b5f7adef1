import * as Stream from "effect/Stream"
import type { Delta } from "../contract/Message.js"
import type { ProviderEvent } from "../contract/ProviderEvent.js"
import type { Events, Service } from "../provider/Provider.js"

/** The ways in which a provider can break the event contract. */
export const faults = [
  "skipped_sequence",
  "repeated_sequence",
  "reordered_sequence",
  "wrong_run_id",
  "second_terminal",
  "event_after_terminal",
  "no_terminal",
  "lingering_stream",
  "harness_kind",
  "malformed_event",
  "call_from_cut_off"
] as const

export type Fault = (typeof faults)[number]

/** Passes anything off as an event, which is what a provider in plain JavaScript can do. */
export const forged = (event: unknown): ProviderEvent => event as ProviderEvent

// Faults strike at the last moment, when the run would otherwise succeed.
const inPlaceOfCompletion = (fault: Fault, completed: ProviderEvent): Events => {
  const { runId, sequence } = completed
  const at = (offset: number): ProviderEvent => ({ ...completed, sequence: sequence + offset })
  const note = (offset: number): ProviderEvent => ({ runId, sequence: sequence + offset, kind: "note", data: {} })
  switch (fault) {
    case "skipped_sequence":
      return Stream.make(at(1))
    case "repeated_sequence":
      return Stream.make(note(0), at(0))
    case "reordered_sequence":
      return Stream.make(note(1), note(0), at(2))
    case "wrong_run_id":
      return Stream.make({ ...completed, runId: `not-${runId}` })
    case "second_terminal":
      return Stream.make(at(0), at(1))
    case "event_after_terminal":
      return Stream.make(at(0), note(1))
    case "no_terminal":
      return Stream.empty
    case "lingering_stream":
      return Stream.concat(Stream.make(completed), Stream.never)
    case "harness_kind":
      return Stream.make(forged({ ...note(0), kind: "approval.decided", data: { verdict: "approve" } }), at(1))
    case "malformed_event":
      return Stream.make(forged({ ...completed, data: null }))
    case "call_from_cut_off":
      return Stream.make(completed)
  }
}

const corrupt = (fault: Fault, event: ProviderEvent | Delta): Events => {
  if (event.kind === "run.completed") return inPlaceOfCompletion(fault, event)
  if (fault === "call_from_cut_off" && event.kind === "model.completed") {
    return Stream.make({ ...event, data: { ...event.data, finishReason: "length" as const } })
  }
  return Stream.make(event)
}

/** The same provider, committing one fault. `call_from_cut_off` needs a turn that makes a call. */
export const withFault = (provider: Service, fault: Fault): Service => {
  const corrupted = (events: Events): Events => Stream.flatMap(events, (event) => corrupt(fault, event))
  return {
    ...provider,
    stream: (input, host) => corrupted(provider.stream(input, host)),
    resume: (checkpoint, input, host) => corrupted(provider.resume(checkpoint, input, host))
  }
}
