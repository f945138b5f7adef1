import * as Schema from "effect/Schema"
import { Attachment } from "./Attachment.js"
import { Extension } from "./Extension.js"
import { Json } from "./Json.js"
import { EffectClass, ToolResult } from "./Tool.js"

export const Extensions = Schema.optional(Schema.Array(Extension))

export const TextPart = Schema.Struct({ type: Schema.Literal("text"), text: Schema.String, extensions: Extensions })
export type TextPart = typeof TextPart.Type

const ReasoningPart = Schema.Struct({
  type: Schema.Literal("reasoning"),
  text: Schema.String,
  extensions: Extensions
})

export const RefusalPart = Schema.Struct({
  type: Schema.Literal("refusal"),
  text: Schema.String,
  extensions: Extensions
})
export type RefusalPart = typeof RefusalPart.Type

/** A call as a provider proposes it. */
export const ProposedCall = Schema.Struct({
  /** The provider's own id. It pairs a call with its result and proves nothing else. */
  id: Schema.String,
  name: Schema.String,
  input: Json,
  /** Present only when the arguments were broken or cut off. `input` is then null, and the call never runs. */
  rawInput: Schema.optional(Schema.String),
  /** Present when the provider runs the tool itself and asks only for permission. */
  native: Schema.optional(Schema.Struct({ effect: EffectClass })),
  extensions: Extensions
})
export type ProposedCall = typeof ProposedCall.Type

export const ToolCallPart = Schema.Struct({ type: Schema.Literal("tool-call"), ...ProposedCall.fields })
export type ToolCallPart = typeof ToolCallPart.Type

/** Output that has no portable form, such as a hosted search. It keeps its place among the other parts. */
export const NativePart = Schema.Struct({ type: Schema.Literal("native"), extensions: Schema.Array(Extension) })
export type NativePart = typeof NativePart.Type

export const OutputPart = Schema.Union(TextPart, ReasoningPart, RefusalPart, ToolCallPart, NativePart)
export type OutputPart = typeof OutputPart.Type

export const FinishReason = Schema.Literal(
  "stop",
  "tool-calls",
  "length",
  "refusal",
  "content-filter",
  "pause",
  "other"
)
export type FinishReason = typeof FinishReason.Type

/** Whether a response ended before the model had finished. Nothing in such a response may run. */
export const isCutOff = (reason: FinishReason): boolean =>
  reason === "length" || reason === "refusal" || reason === "content-filter"

export const ToolResultPart = Schema.Struct({
  type: Schema.Literal("tool-result"),
  id: Schema.String,
  name: Schema.String,
  result: ToolResult
})
export type ToolResultPart = typeof ToolResultPart.Type

const SystemMessage = Schema.Struct({ role: Schema.Literal("system"), content: Schema.String })

export const UserMessage = Schema.Struct({
  role: Schema.Literal("user"),
  content: Schema.Array(Schema.Union(TextPart, Attachment))
})
export type UserMessage = typeof UserMessage.Type

export const AssistantMessage = Schema.Struct({
  role: Schema.Literal("assistant"),
  content: Schema.Array(OutputPart),
  /** The provider that wrote it. Its reasoning, native parts and extensions go back to that provider only. */
  origin: Schema.optional(Schema.String),
  finishReason: Schema.optional(FinishReason),
  extensions: Extensions
})
export type AssistantMessage = typeof AssistantMessage.Type

/** One result for each call of the assistant message before it, in the order of the calls. */
const ToolMessage = Schema.Struct({ role: Schema.Literal("tool"), content: Schema.Array(ToolResultPart) })

export const Message = Schema.Union(SystemMessage, UserMessage, AssistantMessage, ToolMessage)
export type Message = typeof Message.Type

/** The visible text of some parts, joined with nothing between. */
export const textOf = (parts: ReadonlyArray<OutputPart | Attachment>): string =>
  parts.reduce((text, part) => (part.type === "text" ? text + part.text : text), "")

/** A piece of a response that is still arriving. Deltas are never stored and have no sequence number. */
export const Delta = Schema.Struct({ kind: Schema.Literal("text.delta", "reasoning.delta"), text: Schema.String })
export type Delta = typeof Delta.Type
