import type { JsonObject } from "../../contract/Json.js"
import type { AssistantMessage, OutputPart, RefusalPart, TextPart, ToolCallPart } from "../../contract/Message.js"
import { asObjects, present, verbatim } from "../fields.js"
import { nativeState, type WireCall } from "../history.js"
import * as WireExtensions from "../WireExtensions.js"
import type { ResponsesItem } from "./body.js"

const messageItem = (part: TextPart | RefusalPart, withIds: boolean): JsonObject => {
  const { id, ...echo } = nativeState(WireExtensions.echo, part) ?? {}
  if (id === undefined || !withIds) return { ...echo, type: "message", role: "assistant", content: part.text }
  const content =
    part.type === "refusal"
      ? { type: "refusal", refusal: part.text }
      : { type: "output_text", text: part.text, annotations: nativeState(WireExtensions.citations, part) ?? [] }
  return { ...echo, type: "message", id, role: "assistant", status: "completed", content: [content] }
}

const callItem = (part: ToolCallPart, call: WireCall, withIds: boolean): JsonObject => {
  const { id, ...echo } = nativeState(WireExtensions.echo, part) ?? {}
  return present({
    ...echo,
    type: "function_call",
    id: withIds ? id : undefined,
    call_id: call.id,
    name: call.name,
    arguments: JSON.stringify(call.input)
  })
}

/** Reasoning that the server can still make sense of: encrypted, in plain text, or kept there under its id. */
const usableReasoning = (part: OutputPart, stored: boolean): WireExtensions.ResponsesReasoning | undefined => {
  const state = nativeState(WireExtensions.responsesReasoning, part)
  return state?.encryptedContent || state?.content || (stored && state?.id) ? state : undefined
}

/** Puts each reasoning item with the item that followed it, and drops reasoning that nothing followed. */
const withTheirReasoning = (items: ReadonlyArray<JsonObject>): Array<Array<JsonObject>> => {
  const groups: Array<Array<JsonObject>> = []
  let group: Array<JsonObject> = []
  for (const item of items) {
    group.push(item)
    if (item.type === "reasoning") continue
    groups.push(group)
    group = []
  }
  return groups
}

/** The items of one earlier response. `storing` is the request's own `store` setting. */
export const replayItems = (
  message: AssistantMessage,
  wireCall: (part: ToolCallPart) => WireCall,
  storing: boolean | undefined
): Array<ResponsesItem> => {
  const stored = storing === false ? false : nativeState(WireExtensions.response, message)?.stored
  const reasoning = new Map(
    message.content
      .filter((part) => part.type === "reasoning")
      .map((part) => [part, usableReasoning(part, stored === true)])
  )
  // Ids tie an item to its reasoning, so they all go back or none does. A hosted item cannot go without its own.
  const hasHosted = message.content.some((part) => nativeState(WireExtensions.hosted, part) !== undefined)
  const lostReasoning = [...reasoning.values()].includes(undefined)
  const withIds = (stored !== false || hasHosted) && !lostReasoning

  const items: Array<JsonObject> = []
  for (const part of message.content) {
    if (part.type === "native" && lostReasoning) continue
    const hosted = nativeState(WireExtensions.hosted, part)
    if (hosted !== undefined) items.push(hosted)
    else if (part.type === "tool-call") items.push(callItem(part, wireCall(part), withIds))
    else if (part.type === "reasoning") {
      const state = reasoning.get(part)
      if (state === undefined || !(withIds || state.encryptedContent || state.content)) continue
      const { summary, content, encryptedContent: encrypted_content } = state
      items.push(
        present({ type: "reasoning", id: withIds ? state.id : undefined, summary, content, encrypted_content })
      )
    } else if (part.type !== "native" && part.text !== "") {
      const item = messageItem(part, withIds)
      const last = items.at(-1)
      if (item.id === undefined || item.id !== last?.id) items.push(item)
      else items[items.length - 1] = { ...last, content: [...asObjects(last.content), ...asObjects(item.content)] }
    }
  }
  // Calls go last, since some servers refuse a message between a call and its output.
  const groups = withTheirReasoning(items)
  const isCall = (group: Array<JsonObject>) => group.at(-1)?.type === "function_call"
  return [...groups.filter((group) => !isCall(group)), ...groups.filter(isCall)].flat().map(verbatim<ResponsesItem>)
}
