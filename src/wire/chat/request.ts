import { flow } from "effect/Function"
import type { Attachment } from "../../contract/Attachment.js"
import type { AssistantMessage, TextPart, ToolCallPart, UserMessage } from "../../contract/Message.js"
import type { ModelCall, ModelSettings } from "../../contract/ModelAdapter.js"
import { modelError } from "../errors.js"
import { historyTranslator, nativeState, perModel, type WireCall } from "../history.js"
import { cacheKeyField, filenameOf, inlineTextOf, instructionsOf, modelFields, toolsField, urlOf } from "../input.js"
import { openAiOutputFormat } from "../jsonSchema.js"
import type { WireOptions } from "../makeAdapter.js"
import { resultsApart } from "../resultContent.js"
import { outputCapOf } from "../settings.js"
import { resultMedia, type VendorRules, vendorRules } from "../vendors.js"
import * as WireExtensions from "../WireExtensions.js"
import type { ChatAssistantMessage, ChatCompletionsBody, ChatContentPart, ChatMessage, ChatToolCall } from "./body.js"

export interface ChatCompletionsOptions extends WireOptions<ChatCompletionsBody> {
  /** Sends a digest of the session as `prompt_cache_key`. It differs between tenants and actors. */
  readonly promptCaching?: boolean | undefined
}

const contentPart = (part: TextPart | Attachment): ChatContentPart => {
  if (part.type === "text") return { type: "text", text: part.text }
  if (part.type === "image") return { type: "image_url", image_url: { url: urlOf(part) } }
  if (part.url !== undefined) throw modelError("invalid_request", "Chat Completions takes a file as data, not by URL")
  const text = inlineTextOf(part)
  if (text !== undefined) return { type: "text", text }
  return { type: "file", file: { filename: filenameOf(part), file_data: urlOf(part) } }
}

const userMessage = (message: UserMessage): ChatMessage => {
  const parts = message.content.map(contentPart).filter((part) => part.type !== "text" || part.text !== "")
  // Plain text is the one form that every server takes.
  const isPlain = parts.every((part) => part.type === "text")
  return { role: "user", content: isPlain ? parts.map((part) => part.text).join("\n\n") : parts }
}

const assistantMessages = (
  message: AssistantMessage,
  wireCall: (part: ToolCallPart) => WireCall,
  { foreignCallSignature }: VendorRules
): Array<ChatMessage> => {
  let text = ""
  const calls: Array<ChatToolCall> = []
  const reasoning: Pick<ChatAssistantMessage, "reasoning_content" | "reasoning_details"> = {}
  for (const part of message.content) {
    if (part.type === "text" || part.type === "refusal") text += part.text
    if (part.type === "tool-call") {
      const { id, name, input } = wireCall(part)
      const echo = nativeState(WireExtensions.echo, part)
      calls.push({ ...echo, id, type: "function", function: { name, arguments: JSON.stringify(input) } })
    }
    if (part.type === "reasoning") {
      const state = nativeState(WireExtensions.chatReasoning, part)
      if (state?.inReasoningContent) reasoning.reasoning_content = part.text
      if (state?.details) reasoning.reasoning_details = [...state.details]
    }
  }
  const echo = nativeState(WireExtensions.echo, message)
  const [firstCall] = calls
  if (firstCall === undefined) {
    const { reasoning_content: _, ...signed } = reasoning
    return text === "" ? [] : [{ ...echo, role: "assistant", content: text, ...signed }]
  }
  if (foreignCallSignature) firstCall.extra_content ??= { google: { thought_signature: foreignCallSignature } }
  return [{ ...echo, role: "assistant", content: text || null, tool_calls: calls, ...reasoning }]
}

/** A server that gives `reasoning_content` may demand it on every message with calls, whoever wrote that message. */
const fillReasoningContent = (messages: Array<ChatMessage>, always: boolean | undefined): Array<ChatMessage> =>
  always || messages.some((message) => "reasoning_content" in message)
    ? messages.map((message) =>
        "tool_calls" in message && message.reasoning_content === undefined
          ? { ...message, reasoning_content: "" }
          : message
      )
    : messages

const MISTRAL_MODELS = /(?:mis|mix|minis|magis|devs|codes|pix|vox)tral/i

const noReply: ChatMessage = { role: "assistant", content: "(no reply yet)" }

/** Mistral, and its models' template on other servers, takes no user message straight after a result. */
const withRepliesToResults = (messages: Array<ChatMessage>): Array<ChatMessage> =>
  messages.flatMap((message, index) =>
    message.role === "user" && messages[index - 1]?.role === "tool" ? [noReply, message] : message
  )

/** A cap in `config` shows which name the server knows, but OpenAI's reasoning models refuse the older one. */
const capField = ({ id = "", config }: ModelSettings = {}, rules: VendorRules): VendorRules["maxTokensField"] => {
  if (config?.max_completion_tokens) return "max_completion_tokens"
  return config?.max_tokens && !/^(?:gpt-[5-9]|o\d)/.test(id) ? "max_tokens" : rules.maxTokensField
}

export const chatRequest = (options: ChatCompletionsOptions): ((call: ModelCall) => ChatCompletionsBody) => {
  const rules = vendorRules(options.vendor)
  const history = perModel((model) => {
    const media = resultMedia(rules.media, model, options.resultAttachments)
    const translate = historyTranslator<ChatMessage>({
      idPattern: rules.idPattern,
      user: (message) => [userMessage(message)],
      assistant: (message, wireCall) => assistantMessages(message, wireCall, rules),
      results: (results) => {
        const { texts, following } = resultsApart(results, media)
        return [
          ...results.map(
            ({ id }, index): ChatMessage => ({ role: "tool", tool_call_id: id, content: texts[index] ?? "" })
          ),
          ...following.map(userMessage)
        ]
      }
    })
    return options.vendor === "mistral" || MISTRAL_MODELS.test(model ?? "")
      ? flow(translate, withRepliesToResults)
      : translate
  })
  const takesSchema = ({ tools }: ModelCall) =>
    options.structuredOutput === undefined
      ? rules.outputSchema === "always" || (rules.outputSchema === "without-tools" && tools.length === 0)
      : options.structuredOutput === "native"

  return (call) => {
    const schema = takesSchema(call) ? call.outputSchema : undefined
    const instructions = instructionsOf(call, schema ? undefined : call.outputSchema)
    const messages = fillReasoningContent(history(call)(call.prompt), rules.needsReasoningContent)
    if (instructions !== "") messages.unshift({ role: "system", content: instructions })
    const maxTokens = outputCapOf(call.model) ?? options.defaultMaxOutputTokens
    return {
      messages,
      ...modelFields(call),
      ...toolsField(call.tools, options.nativeTools, (name, description, parameters) => ({
        type: "function" as const,
        function: { name, description, parameters }
      })),
      ...(schema && { response_format: { type: "json_schema", json_schema: openAiOutputFormat(schema) } }),
      ...(maxTokens !== undefined && { [capField(call.model, rules)]: maxTokens }),
      ...cacheKeyField(call, options.promptCaching)
    }
  }
}
