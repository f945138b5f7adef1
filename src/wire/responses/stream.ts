import type { Json, JsonObject } from "../../contract/Json.js"
import { sizeOf } from "../AnswerSize.js"
import { asObject, asObjects, asText } from "../fields.js"
import type { Assembler, EmitDelta } from "../WireFormat.js"

interface Slot {
  readonly item: JsonObject
  readonly done: boolean
  /** The text or arguments so far, in case the item is never closed. */
  streamed: string
}

const closingStatus = new Map<Json | undefined, string>([
  ["response.completed", "completed"],
  ["response.incomplete", "incomplete"],
  ["response.failed", "failed"],
  ["response.cancelled", "cancelled"]
])

/** What can be kept of an item that was never closed. Its encrypted content, for one, may be partial. */
const salvage = ({ item, streamed }: Slot): Array<JsonObject> => {
  if (item.type === "message") return [{ ...item, content: [{ type: "output_text", text: streamed }] }]
  return item.type === "function_call" ? [{ ...item, arguments: streamed, status: "incomplete" }] : []
}

export const responsesAssembler = (emit: EmitDelta): Assembler => {
  // By `output_index`, since ids can change from event to event. By id where a server sends no index.
  const slots = new Map<Json, Slot>()
  let closing: JsonObject | undefined

  const takeItem = (event: JsonObject, done: boolean): number | undefined => {
    const item = asObject(event.item)
    if (item === undefined) return undefined
    const key = event.output_index ?? item.call_id ?? item.id ?? (done ? JSON.stringify(item) : undefined)
    if (key === undefined || (!done && slots.has(key))) return undefined
    const replaced = slots.get(key)?.streamed.length ?? 0
    slots.set(key, { item, done, streamed: "" })
    return Math.max(0, sizeOf(item) - replaced)
  }

  const takeDelta = (event: JsonObject): string => {
    const text = asText(event.delta) ?? ""
    const slot = slots.get(event.output_index ?? event.item_id ?? null)
    if (slot !== undefined) slot.streamed += text
    return text
  }

  const output = (): ReadonlyArray<JsonObject> => {
    const listed = asObjects(closing?.output)
    const streamed = [...slots.values()]
    // The closing event's list may be empty, so it counts only where it holds more than the closed items.
    if (listed.length > streamed.filter((slot) => slot.done).length) return listed
    return streamed.flatMap((slot) => (slot.done ? [slot.item] : salvage(slot)))
  }

  return {
    push: (event) => {
      switch (event.type) {
        case "response.output_text.delta":
          emit("text.delta", takeDelta(event))
          break
        case "response.reasoning_text.delta":
        case "response.reasoning_summary_text.delta":
          emit("reasoning.delta", asText(event.delta) ?? "")
          break
        case "response.reasoning_summary_part.added":
          emit("reasoning.delta", event.summary_index ? "\n\n" : "")
          break
        case "response.function_call_arguments.delta":
          takeDelta(event)
          break
        case "response.output_item.added":
          return takeItem(event, false)
        case "response.output_item.done":
          return takeItem(event, true)
        default: {
          const status = closingStatus.get(event.type)
          if (status === undefined) break
          const response = asObject(event.response)
          // Some servers close with `response.completed` whatever the status.
          closing = { ...response, status: status === "completed" ? (response?.status ?? status) : status }
        }
      }
      // Any piece is part of the answer, even if it is read only from its finished item.
      return asText(event.delta)?.length
    },
    progress: () => (closing === undefined ? "open" : "closed"),
    body: () => ({ ...closing, output: output() })
  }
}
