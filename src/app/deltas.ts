import * as Schema from "effect/Schema"
import { Count } from "../contract/Identity.js"
import { Delta } from "../contract/Message.js"
import type { Listener } from "../harness/operations/Listener.js"
import type * as RunStore from "../store/RunStore.js"

/** A delta as it travels on the store's bus, which may lose any of them. */
export const StampedDelta = Schema.Struct({
  ...Delta.fields,
  /** The sequence of the event with which the sender took the run. */
  owner: Count,
  /** The sequence of the last event that was recorded before it. */
  after: Count,
  step: Count,
  /** How many UTF-16 units of this kind came before it in the step. */
  offset: Count
})
export type StampedDelta = typeof StampedDelta.Type

/** Up to 1,000 UTF-16 units, and no half of a character. Even escaped, that fits one message between processes. */
const PIECE = /.{1,500}/gsu

/** The same listener, which also puts the run's deltas on the bus. */
export const publishing = (store: RunStore.Service, tenantId: string, listener: Listener): Listener => {
  let key = { tenantId, runId: "" }
  let [owner, after] = [0, 0]
  let step: number | undefined
  let offsets = { "text.delta": 0, "reasoning.delta": 0 }
  return {
    ...listener,
    onEvents: (events) => {
      for (const { kind, data, runId, sequence } of events) {
        key = { tenantId, runId }
        after = sequence
        if (kind === "run.resumed" || kind === "run.recovered") owner = sequence
        if (kind !== "model.started" || data.nested) continue
        step = data.step
        offsets = { "text.delta": 0, "reasoning.delta": 0 }
      }
      listener.onEvents(events)
    },
    onDelta: ({ kind, text: whole }) => {
      if (step === undefined) return
      for (const text of whole.match(PIECE) ?? []) {
        const delta: StampedDelta = { kind, text, owner, after, step, offset: offsets[kind] }
        offsets[kind] += text.length
        store.publish(key, JSON.stringify(delta))
      }
    }
  }
}
