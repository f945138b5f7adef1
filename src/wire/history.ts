import * as Option from "effect/Option"
import type { Carrier, Definition } from "../contract/Extension.js"
import { isJsonObject, type JsonObject } from "../contract/Json.js"
import type { AssistantMessage, Message, TextPart, ToolCallPart, UserMessage } from "../contract/Message.js"
import type { ModelCall } from "../contract/ModelAdapter.js"
import { ModelError } from "../contract/ModelError.js"
import type { ToolResult } from "../contract/Tool.js"
import { wellFormed } from "./wellFormed.js"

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
  /** Why an attachment of this message cannot be sent. `items` then only names it. */
  readonly refusal: ModelError | undefined
  readonly calls: ReadonlyArray<{ readonly part: ToolCallPart; readonly id: string }>
  /** The ids of all calls up to here are the first `idCount` of these. Later translations add to the same set. */
  readonly ids: Set<string>
  readonly idCount: number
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

/** Servers refuse a message with nothing in it, and leaving it out would ask the model to go on with its last answer. */
const emptyMessage: UserMessage = { role: "user", content: [{ type: "text", text: "(empty message)" }] }

const isBlank = ({ content }: UserMessage): boolean =>
  content.every((part) => (part.type === "text" ? part.text.trim() === "" : part.data === ""))

/** The ids that a history has used. They are copied only where it branches, so a step's cost does not grow. */
const idsAfter = <Item>(previous: Translation<Item> | undefined): Set<string> =>
  previous !== undefined && previous.ids.size === previous.idCount
    ? previous.ids
    : new Set([...(previous?.ids ?? [])].slice(0, previous?.idCount))

/** Translates a conversation, leaving out system messages. Each message is translated once, however long the run. */
export const historyTranslator = <Item>(
  rules: HistoryRules<Item>
): ((prompt: ReadonlyArray<Message>) => Array<Item>) => {
  const cache = new WeakMap<Message, Translation<Item>>()

  const translateUser = (message: UserMessage): { items: ReadonlyArray<Item>; refusal?: ModelError } => {
    try {
      return { items: rules.user(message) }
    } catch (refusal) {
      if (!(refusal instanceof ModelError)) throw refusal
      const content = message.content.map(
        (part): TextPart =>
          part.type === "text" ? part : { type: "text", text: `[An attachment (${part.mediaType}) could not be sent.]` }
      )
      return { items: rules.user({ role: "user", content }), refusal }
    }
  }

  const translate = (
    message: Exclude<Message, { role: "system" }>,
    previous: Translation<Item> | undefined,
    taken: Set<string>
  ): Pick<Translation<Item>, "calls" | "items"> & { readonly refusal?: ModelError } => {
    switch (message.role) {
      case "user":
        return { calls: [], ...translateUser(isBlank(message) ? emptyMessage : message) }
      case "assistant": {
        const calls = message.content
          .filter((part) => part.type === "tool-call")
          .map((part) => ({ part, id: claimId(part.id, rules.idPattern, taken) }))
        const ids = new Map(calls.map(({ part, id }) => [part, id]))
        return {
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
        return { calls: [], items: rules.results(results) }
      }
    }
  }

  return (prompt) => {
    const items: Array<Item> = []
    let previous: Translation<Item> | undefined
    let refused: ModelError | undefined
    for (const message of prompt) {
      if (message.role === "system") continue
      let translation = cache.get(message)
      if (translation === undefined || translation.previous !== previous) {
        const ids = idsAfter(previous)
        const { calls, items, refusal } = translate(wellFormed(message), previous, ids)
        translation = { previous, calls, items, refusal, ids, idCount: ids.size }
        cache.set(message, translation)
      }
      for (const item of translation.items) items.push(item)
      previous = translation
      if (message.role === "user") refused = translation.refusal
    }
    // Only the turn that brought the attachment fails, and not the session's later ones.
    if (refused) throw refused
    return items
  }
}

/** A translator for each model that an adapter is called with, where the translation depends on the model. */
export const perModel = <Translator>(
  make: (model: string | undefined) => Translator
): ((call: ModelCall) => Translator) => {
  const made = new Map<string | undefined, Translator>()
  return ({ model }) => {
    const translator = made.get(model?.id) ?? make(model?.id)
    made.set(model?.id, translator)
    return translator
  }
}
