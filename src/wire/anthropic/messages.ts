import type { Attachment } from "../../contract/Attachment.js"
import type { Message, OutputPart, TextPart, ToolCallPart } from "../../contract/Message.js"
import type { ToolResult } from "../../contract/Tool.js"
import { modelError } from "../errors.js"
import { verbatim } from "../fields.js"
import { historyTranslator, nativeState, type WireCall } from "../history.js"
import { imageTypes, inlineTextOf } from "../input.js"
import { allMedia, type Media, noMedia, resultContent } from "../resultContent.js"
import * as WireExtensions from "../WireExtensions.js"
import { bindings, isThinking, NO_PREFIX } from "./binding.js"
import type { AnthropicAssistantBlock, AnthropicContentBlock, AnthropicMessage, AnthropicUserBlock } from "./body.js"

export const callIdPattern: RegExp = /^[\w-]{1,64}$/

const media: Media = { ...allMedia, maxImageLength: 5 * 1024 * 1024 }

const sourceOf = <MediaType extends string>(attachment: Attachment, accepted: ReadonlyArray<MediaType>) => {
  const { url, data = "", mediaType } = attachment
  if (url !== undefined) return { type: "url", url } as const
  const media_type = accepted.find((type) => type === mediaType)
  if (media_type !== undefined) return { type: "base64", media_type, data } as const
  throw modelError("invalid_request", `Messages takes no ${attachment.type} of type ${mediaType}`)
}

/** The server refuses a text block that is empty or blank. */
const textBlocks = (text: string): Array<{ type: "text"; text: string }> =>
  text.trim() === "" ? [] : [{ type: "text", text }]

const userBlocks = (part: TextPart | Attachment): Array<AnthropicContentBlock> => {
  if (part.type === "text") return textBlocks(part.text)
  if (part.type === "image") return [{ type: "image", source: sourceOf(part, imageTypes) }]
  const text = inlineTextOf(part)
  if (text !== undefined) return textBlocks(text)
  const source = sourceOf(part, ["application/pdf"] as const)
  return [{ type: "document", source, ...(part.filename && { title: part.filename }) }]
}

const resultBlocks = (result: ToolResult, taken: Media): string | Array<AnthropicContentBlock> => {
  const { text, attachments } = resultContent(result, taken)
  return attachments.length === 0 ? text : [...textBlocks(text), ...attachments.flatMap(userBlocks)]
}

const assistantBlocks = (
  part: OutputPart,
  wireCall: (part: ToolCallPart) => WireCall
): Array<AnthropicAssistantBlock> => {
  switch (part.type) {
    case "text":
    case "refusal": {
      const citations = nativeState(WireExtensions.citations, part)
      return textBlocks(part.text).map((block) => ({ ...block, ...(citations && { citations }) }))
    }
    case "reasoning": {
      const state = nativeState(WireExtensions.anthropicThinking, part)
      if (state === undefined) return []
      if ("redacted" in state) return [{ type: "redacted_thinking", data: state.redacted }]
      return [{ type: "thinking", thinking: part.text, signature: state.signature }]
    }
    case "tool-call":
      return [{ ...nativeState(WireExtensions.echo, part), type: "tool_use", ...wireCall(part) }]
    case "native":
      return WireExtensions.hosted.readAll(part).map(verbatim<AnthropicAssistantBlock>)
  }
}

/** The server refuses an assistant message that is empty or ends in thinking. */
const assistantTurn = (blocks: Array<AnthropicAssistantBlock>): Array<AnthropicMessage> => {
  const end = blocks.findLastIndex((block) => !isThinking(block))
  return end < 0 ? [] : [{ role: "assistant", content: blocks.slice(0, end + 1) }]
}

const userTurn = (content: Array<AnthropicUserBlock>): Array<AnthropicMessage> =>
  content.length === 0 ? [] : [{ role: "user", content }]

const hasNative = (message: Message): boolean =>
  message.role === "assistant" && message.content.some((part) => part.type === "native")

/** A hosted call may stay unanswered only in the turn that is still going on. An abandoned one must go. */
const dropAbandonedCalls = (messages: Array<AnthropicMessage>): Array<AnthropicMessage> => {
  const answered = new Set<unknown>()
  for (const { content } of messages) {
    for (const block of content) if ("tool_use_id" in block) answered.add(block.tool_use_id)
  }
  const isAbandoned = (block: { readonly type: string; readonly id?: string }) =>
    block.type.endsWith("_tool_use") && !answered.has(block.id)
  const turnStart = messages.findLastIndex(
    ({ role, content }) => role === "user" && content.some((block) => block.type !== "tool_result")
  )
  return messages.flatMap((message, index) =>
    message.role === "assistant" && index < turnStart && message.content.some(isAbandoned)
      ? assistantTurn(message.content.filter((block) => !isAbandoned(block)))
      : [message]
  )
}

/** Joins neighbours of one role: results and the text after them, or a paused turn and the rest of it. */
const alternate = (messages: ReadonlyArray<AnthropicMessage>): Array<AnthropicMessage> => {
  const turns: Array<AnthropicMessage> = []
  for (const message of messages) {
    const last = turns.at(-1)
    if (last?.role === "user" && message.role === "user") {
      turns[turns.length - 1] = { role: "user", content: [...last.content, ...message.content] }
    } else if (last?.role === "assistant" && message.role === "assistant") {
      turns[turns.length - 1] = { role: "assistant", content: [...last.content, ...message.content] }
    } else turns.push(message)
  }
  return turns
}

/** One message for each of the prompt's that has anything to send. `joinTurns` makes a request's list of them. */
export const turnsTranslator = (
  showsAttachments = true
): ((prompt: ReadonlyArray<Message>) => Array<AnthropicMessage>) =>
  historyTranslator<AnthropicMessage>({
    idPattern: callIdPattern,
    user: ({ content }) => userTurn(content.flatMap(userBlocks)),
    assistant: (message, wireCall) => {
      const turns = assistantTurn(message.content.flatMap((part) => assistantBlocks(part, wireCall)))
      const info = nativeState(WireExtensions.response, message)
      // Thinking that redaction has masked cannot go back, and would leave a gap.
      const hasGap = info?.prefix !== undefined && !turns[0]?.content.some(isThinking)
      if (turns[0] && (info?.prefix || info?.thinkingDropped))
        bindings.set(turns[0], hasGap ? { ...info, prefix: NO_PREFIX } : info)
      return turns
    },
    results: (results) =>
      userTurn(
        results.map(({ id, result }) => ({
          type: "tool_result",
          tool_use_id: id,
          content: resultBlocks(result, showsAttachments ? media : noMedia),
          ...(result.status !== "completed" && { is_error: true })
        }))
      )
  })

export const joinTurns = (turns: Array<AnthropicMessage>, prompt: ReadonlyArray<Message>): Array<AnthropicMessage> =>
  alternate(prompt.some(hasNative) ? dropAbandonedCalls(turns) : turns)

export const messagesTranslator = (): ((prompt: ReadonlyArray<Message>) => Array<AnthropicMessage>) => {
  const turns = turnsTranslator()
  return (prompt) => joinTurns(turns(prompt), prompt)
}
