import type { Attachment } from "../../contract/Attachment.js"
import { isJsonObject, type Json, type JsonObject } from "../../contract/Json.js"
import type { FinishReason, OutputPart, TextPart } from "../../contract/Message.js"
import type { ModelErrorReason } from "../../contract/ModelError.js"
import type { ReportedUsage } from "../../contract/Usage.js"
import type { Played } from "../Script.js"
import { attachment, Dialogue } from "./Dialogue.js"
import { anthropicSchemaAt } from "./schemas.js"
import { checkLimits, Signatures } from "./thinking.js"
import * as Wire from "./wire.js"

const blocksAt = (content: Json | undefined, path: string): ReadonlyArray<JsonObject> =>
  typeof content === "string" ? [{ type: "text", text: content }] : Wire.objectsAt(content, path)

const textIn = (content: Json | undefined, path: string): string =>
  blocksAt(content ?? [], path)
    .map((block) => (block.type === "text" ? Wire.stringAt(block.text, path) : ""))
    .join("")

const readText = (block: JsonObject): TextPart => {
  const text = Wire.textAt(block.text, "content.text")
  return text.trim() === "" ? Wire.refuse("text blocks must hold more than whitespace") : { type: "text", text }
}

const readUserBlock = (block: JsonObject): TextPart | Attachment => {
  if (block.type === "text") return readText(block)
  if (block.type !== "image" && block.type !== "document") {
    return Wire.refuse(`A user message cannot hold ${JSON.stringify(block.type)} here`)
  }
  const type = block.type === "image" ? "image" : "file"
  const source = Wire.objectAt(block.source, "source")
  return source.type === "url"
    ? attachment(type, Wire.stringAt(source.url, "source.url"))
    : { type, mediaType: Wire.stringAt(source.media_type, "media_type"), data: Wire.stringAt(source.data, "data") }
}

const readResult = (content: Json | undefined): ReadonlyArray<TextPart | Attachment> =>
  blocksAt(content ?? [], "tool_result.content").map((block) =>
    block.type === "image" || block.type === "document"
      ? readUserBlock(block)
      : { type: "text", text: textIn([block], "tool_result.content") }
  )

const readAssistantBlock = (block: JsonObject, ids: Set<string>): OutputPart => {
  if (block.type === "text") return readText(block)
  if (block.type === "thinking") return { type: "reasoning", text: Wire.stringAt(block.thinking, "thinking") }
  if (block.type !== "tool_use") return { type: "native", extensions: [] }
  const id = Wire.matchAt(block.id, /^[\w-]+$/, "tool_use.id")
  if (ids.has(id)) Wire.refuse(`tool_use ids must be unique, and ${id} is not`)
  ids.add(id)
  const name = Wire.toolNameAt(block.name, "tool_use.name")
  return { type: "tool-call", id, name, input: Wire.objectAt(block.input, "tool_use.input") }
}

const readMessages = (messages: ReadonlyArray<JsonObject>, dialogue: Dialogue, signatures: Signatures): void => {
  if (messages.length === 0) Wire.refuse("messages must not be empty")
  const ids = new Set<string>()
  for (const [index, { role, content }] of messages.entries()) {
    const blocks = blocksAt(content, "content")
    if (blocks.length === 0) Wire.refuse("messages must have content")
    for (const [at, block] of blocks.entries()) signatures.read(role, block, `messages.${index}.content.${at}`)
    if (role === "assistant") {
      dialogue.assistant()
      for (const block of blocks) dialogue.say(readAssistantBlock(block, ids))
    } else if (role === "user") {
      const firstOther = blocks.findIndex((block) => block.type !== "tool_result")
      for (const block of firstOther < 0 ? blocks : blocks.slice(0, firstOther)) {
        const id = Wire.stringAt(block.tool_use_id, "tool_use_id")
        dialogue.result(id, readResult(block.content), block.is_error === true)
      }
      if (firstOther >= 0) dialogue.user(blocks.slice(firstOther).map(readUserBlock))
    } else if (role === "system") dialogue.system(textIn(content, "content"))
    else Wire.refuse(`Unknown role ${JSON.stringify(role)}`)
  }
}

const readTool = (tool: JsonObject): string => {
  if ((tool.type ?? "custom") === "custom") anthropicSchemaAt(tool.input_schema, "tools.input_schema")
  return Wire.matchAt(tool.name, /^[\w-]{1,128}$/, "tools.name")
}

const stopReasons: Record<FinishReason, string> = {
  stop: "end_turn",
  "tool-calls": "tool_use",
  length: "max_tokens",
  refusal: "refusal",
  "content-filter": "refusal",
  pause: "pause_turn",
  other: "something_new"
}

const usageOf = (usage: ReportedUsage): JsonObject => {
  const { inputTokens = 0, cachedInputTokens = 0, cacheWriteTokens = 0, outputTokens = 0, reasoningTokens } = usage
  return {
    input_tokens: inputTokens - cachedInputTokens - cacheWriteTokens,
    cache_read_input_tokens: cachedInputTokens,
    cache_creation_input_tokens: cacheWriteTokens,
    output_tokens: outputTokens,
    output_tokens_details: reasoningTokens === undefined ? undefined : { thinking_tokens: reasoningTokens }
  }
}

/** A content block: whole, as it starts in a stream, and the deltas that complete it. */
interface Block {
  readonly whole: JsonObject
  readonly start: JsonObject
  readonly deltas: ReadonlyArray<JsonObject>
}

const thinkingBlock = (thinking: string, signature: string): Block => ({
  whole: { type: "thinking", thinking, signature },
  start: { type: "thinking", thinking: "", signature: "" },
  deltas: [
    ...Wire.halves(thinking).map((piece) => ({ type: "thinking_delta", thinking: piece })),
    { type: "signature_delta", signature }
  ]
})

const textBlock = (pieces: ReadonlyArray<string>): Block => ({
  whole: { type: "text", text: pieces.join("") },
  start: { type: "text", text: "" },
  deltas: pieces.map((text) => ({ type: "text_delta", text }))
})

const callBlock = (call: Played["calls"][number]): Block => {
  const start = { type: "tool_use", id: call.id, name: call.name, input: {} }
  return {
    whole: { ...start, input: call.input },
    start,
    deltas: Wire.halves(Wire.argumentsOf(call)).map((partial_json) => ({ type: "input_json_delta", partial_json }))
  }
}

const answer = (request: JsonObject, turn: Played, tag: string, signatures: Signatures): Wire.Answer => {
  const text = turn.refusal === undefined ? turn.text : [...turn.text, turn.refusal]
  const blocks: ReadonlyArray<Block> = [
    ...(turn.native ?? []).map((whole) => ({ whole, start: whole, deltas: [] })),
    ...(turn.reasoning === undefined
      ? []
      : [thinkingBlock(turn.reasoning, signatures.next(turn.reasoning, turn.native ?? []))]),
    ...(text.length === 0 ? [] : [textBlock(text)]),
    ...turn.calls.map(callBlock)
  ]
  const head = { id: `msg_${tag}`, type: "message", role: "assistant", model: request.model, stop_sequence: null }
  const stop_reason = stopReasons[turn.finishReason]
  const usage = turn.usage && usageOf(turn.usage)
  const opening = { ...head, content: [], stop_reason: null, usage: usage && { ...usage, output_tokens: 1 } }
  return {
    body: { ...head, content: blocks.map((block) => block.whole), stop_reason, usage },
    events: [
      { type: "message_start", message: opening },
      ...blocks.flatMap(({ start, deltas }, index) => [
        { type: "content_block_start", index, content_block: start },
        ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
        { type: "content_block_stop", index }
      ]),
      { type: "message_delta", delta: { stop_reason, stop_sequence: null }, usage },
      { type: "message_stop" }
    ]
  }
}

const errors: Partial<Record<ModelErrorReason, readonly [status: number, type: string]>> = {
  auth: [401, "authentication_error"],
  rate_limit: [429, "rate_limit_error"],
  quota: [402, "billing_error"],
  overloaded: [529, "overloaded_error"],
  context_length: [400, "invalid_request_error"],
  invalid_request: [400, "invalid_request_error"],
  timeout: [504, "timeout_error"]
}

const hasHalfPair = (value: unknown): boolean =>
  typeof value === "string"
    ? /\p{Cs}/u.test(value)
    : typeof value === "object" &&
      Object.entries(value ?? {})
        .flat()
        .some(hasHalfPair)

export const messages: Wire.Wire = {
  error: (reason, text) => {
    const [status, type] = errors[reason] ?? [500, "api_error"]
    const message = reason === "context_length" ? `prompt is too long: ${text}` : text
    return { status, body: { type: "error", error: { type, message } } }
  },
  read: (body, headers) => {
    if (hasHalfPair(body)) Wire.refuse("The body is not valid JSON: a string holds half of a surrogate pair")
    const maxOutputTokens = Wire.capAt(body.max_tokens, "max_tokens") ?? Wire.refuse("max_tokens is required")
    checkLimits(body, maxOutputTokens)
    const signatures = new Signatures(body, blocksAt(body.system ?? [], "system"), String(headers["anthropic-beta"]))
    const dialogue = new Dialogue()
    if (body.system !== undefined) dialogue.system(textIn(body.system, "system"))
    readMessages(Wire.objectsAt(body.messages, "messages"), dialogue, signatures)
    const { format } = Wire.objectAt(body.output_config ?? {}, "output_config")
    return {
      prompt: dialogue.end(),
      tools: Wire.objectsAt(body.tools ?? [], "tools").map(readTool),
      outputSchema: isJsonObject(format) ? anthropicSchemaAt(format.schema, "output_config.format.schema") : undefined,
      maxOutputTokens,
      answer: (turn, tag) => answer(body, turn, tag, signatures)
    }
  }
}
