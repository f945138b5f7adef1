import type { Attachment } from "../../contract/Attachment.js"
import type { Message, TextPart, UserMessage } from "../../contract/Message.js"
import { approved, type ModelCall } from "../../contract/ModelAdapter.js"
import type { ToolResult } from "../../contract/Tool.js"
import { asText } from "../fields.js"
import { historyTranslator, nativeState, perModel, type WireResult } from "../history.js"
import { cacheKeyField, filenameOf, inlineTextOf, instructionsOf, modelFields, toolsField, urlOf } from "../input.js"
import { openAiOutputFormat } from "../jsonSchema.js"
import type { WireOptions } from "../makeAdapter.js"
import { allMedia, type Media, resultContent, resultsApart } from "../resultContent.js"
import { outputCapOf } from "../settings.js"
import { isOpenAi, resultMedia, vendorRules } from "../vendors.js"
import * as WireExtensions from "../WireExtensions.js"
import type { ResponsesBody, ResponsesContentPart, ResponsesItem } from "./body.js"
import { replayItems } from "./replay.js"

export interface ResponsesOptions extends WireOptions<ResponsesBody> {
  /** Whether the server may keep responses. Its own default holds when this is absent. */
  readonly store?: boolean | undefined
  /** Lets the server hold the history, and sends only what it has not seen. */
  readonly serverSession?:
    | "previous_response_id"
    | { readonly conversation: (call: ModelCall) => string | undefined }
    | undefined
  /** Set to false for a model that refuses `include: ["reasoning.encrypted_content"]`. */
  readonly encryptedReasoning?: boolean | undefined
  /** Sends a digest of the session as `prompt_cache_key`. It differs between tenants and actors. */
  readonly promptCaching?: boolean | undefined
}

/** OpenAI refuses a lower `max_output_tokens`. */
export const MIN_OUTPUT_TOKENS = 16

const contentPart = (part: TextPart | Attachment): ResponsesContentPart => {
  if (part.type === "text") return { type: "input_text", text: part.text }
  if (part.type === "image") return { type: "input_image", image_url: urlOf(part), detail: "auto" }
  if (part.url !== undefined) return { type: "input_file", file_url: part.url }
  const text = inlineTextOf(part)
  if (text !== undefined) return { type: "input_text", text }
  return { type: "input_file", filename: filenameOf(part), file_data: urlOf(part) }
}

const userItem = (message: UserMessage): ResponsesItem => {
  const parts = message.content.map(contentPart).filter((part) => part.type !== "input_text" || part.text !== "")
  const isPlain = parts.every((part) => part.type === "input_text")
  return { role: "user", content: isPlain ? parts.map((part) => part.text).join("\n\n") : parts }
}

const recordedApprovals = new WeakSet<ResponsesItem>()

const outputOf = (result: ToolResult, media: Media): string | Array<ResponsesContentPart> => {
  const { text, attachments } = resultContent(result, media)
  if (attachments.length === 0) return text
  return [...(text === "" ? [] : [{ type: "text", text } as const]), ...attachments].map(contentPart)
}

const resultItem = ({ id, result, call }: WireResult, output: ReturnType<typeof outputOf>): ResponsesItem => {
  const requestId = call?.native && asText(nativeState(WireExtensions.hosted, call)?.id)
  if (requestId === undefined) return { type: "function_call_output", call_id: id, output }
  const answer = { type: "mcp_approval_response", approval_request_id: requestId } as const
  if (result.status !== "completed") return { ...answer, approve: false, reason: result.reason }
  const item = { ...answer, approve: true }
  if (result !== approved) recordedApprovals.add(item)
  return item
}

/** The server runs an approved call whose output it is not shown, so an approval is replayed only with that output. */
const withoutReruns = (items: Array<ResponsesItem>): Array<ResponsesItem> =>
  items.map((item, index) => {
    if (!recordedApprovals.has(item) || !("approval_request_id" in item)) return item
    const isOutput = (later: ResponsesItem) =>
      "approval_request_id" in later && later.approval_request_id === item.approval_request_id
    return items.slice(index + 1).some(isOutput) ? item : { ...item, approve: false, reason: "It has already run" }
  })

/** The latest response that the server holds, and its place in the prompt. */
const lastHeld = (prompt: ReadonlyArray<Message>, conversation: string | undefined) => {
  for (let index = prompt.length - 1; index >= 0; index--) {
    const message = prompt[index]
    const info = message?.role === "assistant" ? nativeState(WireExtensions.response, message) : undefined
    if (info?.id !== undefined && info.stored !== false && info.conversationId === conversation) {
      return { index, id: info.id }
    }
  }
  return undefined
}

export const responsesRequest = (options: ResponsesOptions): ((call: ModelCall) => ResponsesBody) => {
  const { serverSession, store } = options
  if (serverSession !== undefined && store === false) {
    throw new RangeError("serverSession needs the server to keep responses, so store cannot be false")
  }
  const translators = perModel((model) => {
    const taken = isOpenAi(options.vendor) ? allMedia : vendorRules(options.vendor).media
    const media = resultMedia(taken, model, options.resultAttachments)
    return historyTranslator<ResponsesItem>({
      idPattern: /^[\w.:-]{1,64}$/,
      user: (message) => [userItem(message)],
      assistant: (message, wireCall) => replayItems(message, wireCall, store),
      results: (results) => {
        if (isOpenAi(options.vendor)) return results.map((each) => resultItem(each, outputOf(each.result, media)))
        // Other servers may take only text as an output.
        const { texts, following } = resultsApart(results, media)
        return [...results.map((each, index) => resultItem(each, texts[index] ?? "")), ...following.map(userItem)]
      }
    })
  })

  const inputFields = (call: ModelCall): Pick<ResponsesBody, "input" | "previous_response_id" | "conversation"> => {
    const history = (prompt: ReadonlyArray<Message>) => withoutReruns(translators(call)(prompt))
    const conversation = typeof serverSession === "object" ? serverSession.conversation(call) : undefined
    const inSession = serverSession === "previous_response_id" || conversation !== undefined
    const held = inSession ? lastHeld(call.prompt, conversation) : undefined
    if (held === undefined) return { input: history(call.prompt), ...(conversation && { conversation }) }
    // The held response is translated too, and then left out, so that results are paired with its calls.
    const seen = history(call.prompt.slice(held.index, held.index + 1)).length
    const input = history(call.prompt.slice(held.index)).slice(seen)
    return conversation === undefined ? { input, previous_response_id: held.id } : { input, conversation }
  }

  return (call) => {
    const schema = options.structuredOutput === "prompt" ? undefined : call.outputSchema
    const instructions = instructionsOf(call, schema ? undefined : call.outputSchema)
    const maxTokens = outputCapOf(call.model) ?? options.defaultMaxOutputTokens
    return {
      ...modelFields(call),
      ...(instructions !== "" && { instructions }),
      ...inputFields(call),
      ...toolsField(call.tools, options.nativeTools, (name, description, parameters) => ({
        type: "function" as const,
        name,
        description,
        parameters,
        // Strict mode, the default here, has no optional properties. The harness validates input itself.
        strict: false
      })),
      ...(schema && { text: { format: { type: "json_schema", ...openAiOutputFormat(schema) } } }),
      ...(options.encryptedReasoning !== false && { include: ["reasoning.encrypted_content"] }),
      ...(store !== undefined && { store }),
      ...(maxTokens !== undefined && { max_output_tokens: Math.max(maxTokens, MIN_OUTPUT_TOKENS) }),
      ...cacheKeyField(call, options.promptCaching)
    }
  }
}
