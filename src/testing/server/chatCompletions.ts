import type { Attachment } from "../../contract/Attachment.js"
import { isJsonObject, type Json, type JsonObject } from "../../contract/Json.js"
import { type FinishReason, type TextPart, textOf } from "../../contract/Message.js"
import type { ReportedUsage } from "../../contract/Usage.js"
import type { Played } from "../Script.js"
import { attachment, Dialogue } from "./Dialogue.js"
import { openAiSchemaAt } from "./schemas.js"
import * as Wire from "./wire.js"

const readPart = (part: JsonObject): TextPart | Attachment => {
  switch (part.type) {
    case "text":
      return { type: "text", text: Wire.textAt(part.text, "content.text") }
    case "refusal":
      return { type: "text", text: Wire.textAt(part.refusal, "content.refusal") }
    case "image_url":
      return attachment("image", Wire.stringAt(Wire.objectAt(part.image_url, "image_url").url, "image_url.url"))
    case "file":
      return attachment("file", Wire.stringAt(Wire.objectAt(part.file, "file").file_data, "file.file_data"))
    default:
      return Wire.refuse(`Unknown content type ${JSON.stringify(part.type)}`)
  }
}

const readContent = (content: Json | undefined): ReadonlyArray<TextPart | Attachment> =>
  typeof content === "string" ? [{ type: "text", text: content }] : Wire.objectsAt(content, "content").map(readPart)

const readAssistant = (message: JsonObject, dialogue: Dialogue): void => {
  dialogue.assistant()
  for (const detail of Wire.objectsAt(message.reasoning_details ?? [], "reasoning_details")) {
    const text = Wire.stringAt(detail.text, "reasoning_details.text")
    if (detail.signature !== Wire.sign("chat", text)) Wire.refuse("Invalid signature in reasoning_details")
    dialogue.say({ type: "reasoning", text })
  }
  const text = textOf(readContent(message.content ?? message.refusal ?? []))
  if (text !== "") dialogue.say({ type: "text", text })
  const calls = Wire.objectsAt(message.tool_calls ?? [], "tool_calls")
  if (message.tool_calls && calls.length === 0) Wire.refuse("tool_calls must not be an empty array")
  if (text === "" && calls.length === 0) Wire.refuse("An assistant message needs content or tool_calls")
  for (const call of calls) {
    const { name, arguments: input } = Wire.objectAt(call.function, "tool_calls.function")
    dialogue.say({
      type: "tool-call",
      id: Wire.matchAt(call.id, /^.{1,40}$/, "tool_calls.id"),
      name: Wire.toolNameAt(name, "tool_calls.function.name"),
      input: Wire.jsonObjectIn(Wire.stringAt(input, "arguments"), "arguments")
    })
  }
}

const readMessage = (message: JsonObject, dialogue: Dialogue): void => {
  const { role, content } = message
  if (role === "assistant") readAssistant(message, dialogue)
  else if (role === "user") dialogue.user(readContent(content))
  else if (role === "system" || role === "developer") dialogue.system(textOf(readContent(content)))
  else if (role !== "tool") Wire.refuse(`Unknown role ${JSON.stringify(role)}`)
  else {
    const parts = readContent(content)
    if (parts.some(({ type }) => type !== "text")) Wire.refuse("A tool message can hold only text")
    dialogue.result(Wire.stringAt(message.tool_call_id, "tool_call_id"), parts, false)
  }
}

const checkOrder = (model: string, messages: ReadonlyArray<JsonObject>): void => {
  if (messages.length === 0) Wire.refuse("messages must not be empty")
  if (
    /tral\b/i.test(model) &&
    messages.some(({ role }, index) => role === "user" && messages[index - 1]?.role === "tool")
  ) {
    Wire.refuse("Mistral's models take no user message directly after a tool message")
  }
}

/** From 5.6 on, a GPT cannot both reason and call tools here, and some cannot stop reasoning. */
const checkToolUse = (model: string, effort: Json | undefined): void => {
  const version = Number(/^gpt-(\d(?:\.\d)?)(?!\d)/.exec(model)?.[1] ?? 0)
  if (version < 5.6 || (effort === "none" && !/^gpt-6(?:\.1-sol|-astra)/.test(model))) return
  Wire.refuse(
    `${model} takes no function tools in /v1/chat/completions while it reasons. Use /v1/responses.`,
    "reasoning_effort"
  )
}

const readTool = (tool: JsonObject): string => {
  const { name, parameters, strict } = Wire.objectAt(tool.function, "tools.function")
  if (parameters !== undefined) openAiSchemaAt(parameters, strict === true, "tools.function.parameters")
  return Wire.toolNameAt(name, "tools.function.name")
}

const finishReasons: Partial<Record<FinishReason, string>> = {
  "tool-calls": "tool_calls",
  length: "length",
  "content-filter": "content_filter"
}

const usageOf = ({ inputTokens = 0, outputTokens = 0, ...details }: ReportedUsage): JsonObject => ({
  prompt_tokens: inputTokens,
  completion_tokens: outputTokens,
  total_tokens: inputTokens + outputTokens,
  prompt_tokens_details: {
    cached_tokens: details.cachedInputTokens ?? 0,
    cache_write_tokens: details.cacheWriteTokens
  },
  completion_tokens_details: { reasoning_tokens: details.reasoningTokens ?? 0 }
})

const answer = (request: JsonObject, turn: Played, tag: string): Wire.Answer => {
  const { reasoning, refusal } = turn
  const head = { id: `chatcmpl-${tag}`, created: 0, model: request.model }
  const finish_reason = finishReasons[turn.finishReason] ?? "stop"
  const usage = turn.usage && usageOf(turn.usage)
  // Plain Chat Completions signs nothing, so reasoning is sent the way OpenRouter sends it.
  const detail = { type: "reasoning.text", index: 0 }
  const signature = Wire.sign("chat", reasoning ?? "")
  const calls = turn.calls.map((call) => ({
    id: call.id,
    type: "function",
    function: { name: call.name, arguments: Wire.argumentsOf(call) }
  }))
  const message = {
    role: "assistant",
    content: turn.text.join("") || null,
    refusal: refusal ?? null,
    ...(reasoning === undefined ? {} : { reasoning, reasoning_details: [{ ...detail, text: reasoning, signature }] }),
    tool_calls: calls.length === 0 ? undefined : calls
  }
  const deltas: ReadonlyArray<JsonObject> = [
    { role: "assistant", content: "" },
    ...(reasoning === undefined
      ? []
      : [
          ...Wire.halves(reasoning).map((text) => ({ reasoning: text, reasoning_details: [{ ...detail, text }] })),
          { reasoning_details: [{ ...detail, signature }] }
        ]),
    ...turn.text.map((content) => ({ content })),
    ...(refusal === undefined ? [] : [{ refusal }]),
    ...calls.flatMap((call, index) => [
      { tool_calls: [{ ...call, index, function: { ...call.function, arguments: "" } }] },
      ...Wire.halves(call.function.arguments).map((text) => ({
        tool_calls: [{ index, function: { arguments: text } }]
      }))
    ])
  ]
  const chunk = { ...head, object: "chat.completion.chunk" }
  const wantsUsage = isJsonObject(request.stream_options) && request.stream_options.include_usage === true
  return {
    body: { ...head, object: "chat.completion", choices: [{ index: 0, message, finish_reason }], usage },
    events: [
      ...deltas.map((delta) => ({ ...chunk, choices: [{ index: 0, delta, finish_reason: null }] })),
      { ...chunk, choices: [{ index: 0, delta: {}, finish_reason }] },
      ...(usage && wantsUsage ? [{ ...chunk, choices: [], usage }] : []),
      "[DONE]"
    ]
  }
}

export const chatCompletions: Wire.Wire = {
  error: Wire.openAiError,
  read: (body) => {
    const dialogue = new Dialogue()
    const messages = Wire.objectsAt(body.messages, "messages")
    checkOrder(String(body.model), messages)
    for (const message of messages) readMessage(message, dialogue)
    const tools = Wire.objectsAt(body.tools ?? [], "tools").map(readTool)
    if (body.tools && tools.length === 0) Wire.refuse("tools must not be an empty array")
    if (tools.length > 0) checkToolUse(String(body.model), body.reasoning_effort)
    if (body.stream_options && body.stream !== true) Wire.refuse("stream_options is allowed only with stream")
    const format = Wire.objectAt(body.response_format ?? {}, "response_format").json_schema
    return {
      prompt: dialogue.end(),
      tools,
      outputSchema: isJsonObject(format)
        ? openAiSchemaAt(format.schema, format.strict === true, "response_format.json_schema.schema")
        : undefined,
      maxOutputTokens: Wire.capAt(body.max_completion_tokens ?? body.max_tokens, "max_completion_tokens"),
      answer: (turn, tag) => answer(body, turn, tag)
    }
  }
}
