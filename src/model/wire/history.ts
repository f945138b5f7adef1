import * as Option from "effect/Option"
import type { Carrier, Definition } from "../../contract/Extension.js"
import { isJsonObject, type JsonObject } from "../../contract/Json.js"
import type { AssistantMessage, Message, ToolCallPart, UserMessage } from "../../contract/Message.js"
import type { ToolResult } from "../../contract/Tool.js"

/** A call as a server will take it back. */
export interface WireCall {
  readonly id: string
  readonly name: string
  readonly input: JsonObject
}

export interface HistoryRules<Item> {
  /** The call ids that the server accepts. */
  readonly idPattern: RegExp
  readonly user: (message: UserMessage) => ReadonlyArray<Item>
  readonly assistant: (message: AssistantMessage, wireCall: (part: ToolCallPart) => WireCall) => ReadonlyArray<Item>
  readonly results: (results: ReadonlyArray<WireResult>) => ReadonlyArray<Item>
}

export interface WireResult {
  readonly id: string
  readonly result: ToolResult
  readonly call: ToolCallPart | undefined
}

interface Translation<Item> {
  /** Ids depend on the earlier messages, so a translation holds only after the same history. */
  readonly previous: Translation<Item> | undefined
  readonly items: ReadonlyArray<Item>
  readonly calls: ReadonlyArray<{ readonly part: ToolCallPart; readonly id: string }>
}

export const nativeState = <A>(definition: Definition<A>, carrier: Carrier): A | undefined =>
  Option.getOrUndefined(definition.read(carrier))

/** Keeps an id that the server accepts. Any other becomes nine letters and digits, which every server does. */
export const claimId = (wanted: string, pattern: RegExp, taken: Set<string>): string => {
  let id = pattern.test(wanted) ? wanted : undefined
  for (let n = taken.size; id === undefined || taken.has(id); n++) id = `call${n.toString(36).padStart(5, "0")}`
  taken.add(id)
  return id
}

const toWireCall = (part: ToolCallPart, id: string): WireCall => ({
  id,
  // A model can make up a name that its own server refuses on the next turn.
  name: part.name.replace(/[^\w-]/g, "_").slice(0, 64) || "unnamed",
  input: isJsonObject(part.input) ? part.input : {}
})

/** Translates a conversation, leaving out system messages. Each message is translated once, however long the run. */
export const historyTranslator = <Item>(
  rules: HistoryRules<Item>
): ((prompt: ReadonlyArray<Message>) => Array<Item>) => {
  const cache = new WeakMap<Message, Translation<Item>>()

  const translate = (
    message: Exclude<Message, { role: "system" }>,
    previous: Translation<Item> | undefined,
    taken: Set<string>
  ): Translation<Item> => {
    switch (message.role) {
      case "user":
        return { previous, calls: [], items: rules.user(message) }
      case "assistant": {
        const calls = message.content
          .filter((part) => part.type === "tool-call")
          .map((part) => ({ part, id: claimId(part.id, rules.idPattern, taken) }))
        const ids = new Map(calls.map(({ part, id }) => [part, id]))
        return {
          previous,
          calls,
          items: rules.assistant(message, (part) => toWireCall(part, ids.get(part) ?? part.id))
        }
      }
      case "tool": {
        const calls = previous?.calls ?? []
        const results = message.content.map(({ id, result }, index) => {
          const call = calls[index]?.part.id === id ? calls[index] : calls.find(({ part }) => part.id === id)
          return { id: call?.id ?? id, result, call: call?.part }
        })
        return { previous, calls: [], items: rules.results(results) }
      }
    }
  }

  return (prompt) => {
    const items: Array<Item> = []
    const taken = new Set<string>()
    let previous: Translation<Item> | undefined
    for (const message of prompt) {
      if (message.role === "system") continue
      let translation = cache.get(message)
      if (translation === undefined || translation.previous !== previous) {
        translation = translate(message, previous, taken)
        cache.set(message, translation)
      }
      for (const { id } of translation.calls) taken.add(id)
      for (const item of translation.items) items.push(item)
      previous = translation
    }
    return items
  }
}
