import type { JsonObject } from "../../contract/Json.js"
import type { OutputPart } from "../../contract/Message.js"
import type { ModelRequest } from "../../contract/ProviderEvent.js"
import { callIdPattern } from "../../wire/anthropic/messages.js"
import { asCount, asObject, asObjects, asText } from "../../wire/fields.js"
import { hostedToolsIn, serviceTierIn } from "../../wire/settings.js"
import { FILLER } from "./session.js"

const MIN_THINKING_TOKENS = 1_024

/** The tools that a request offers the model, and that its client would run. */
export const offeredIn = (body: JsonObject): ReadonlySet<string> =>
  new Set(asObjects(body.tools).flatMap(({ name }) => asText(name) ?? []))

/** What the harness must know of a call in order to price it and to cap it. */
export const modelRequestIn = (body: JsonObject): ModelRequest => {
  const hostedTools = hostedToolsIn(asObjects(body.tools))
  return {
    model: asText(body.model),
    serviceTier: serviceTierIn(body),
    hostedTools: hostedTools.length > 0 ? hostedTools : undefined,
    maxOutputTokens: asCount(body.max_tokens) || undefined
  }
}

/** The blocks that follow the last response. */
export const newestBlocks = (body: JsonObject): ReadonlyArray<JsonObject> => {
  const messages = asObjects(body.messages)
  const newest = messages.slice(messages.findLastIndex(({ role }) => role === "assistant") + 1)
  return newest.flatMap(({ content }) => asObjects(content))
}

export const blocksOf = (message: JsonObject | undefined): ReadonlyArray<JsonObject> =>
  typeof message?.content === "string" ? [{ type: "text", text: message.content }] : asObjects(message?.content)

const isFiller = ({ text }: JsonObject): boolean => asText(text)?.trim() === FILLER

/** Text after the results is the SDK's, such as a new date. It joins the last result, as it does within a turn. */
const folded = (blocks: ReadonlyArray<JsonObject>): ReadonlyArray<JsonObject> => {
  const end = blocks.findLastIndex(({ type }) => type === "tool_result")
  const result = blocks[end]
  if (typeof result?.content !== "string" || end === blocks.length - 1) return blocks
  const texts = [result.content, ...blocks.slice(end + 1).map(({ text }) => asText(text) ?? "")]
  return [...blocks.slice(0, end), { ...result, content: texts.map((text) => text.trim()).join("\n\n") }]
}

/** Takes out the response that a `Session` made up, and joins the user's turns on either side of it. */
export const withoutFiller = (body: JsonObject): JsonObject => {
  const messages = asObjects(body.messages)
  const at = messages.findIndex((message) => message.role === "assistant" && blocksOf(message).some(isFiller))
  if (at < 0 || messages[at + 1]?.role !== "user") return body
  const before = messages[at - 1]?.role === "user" ? at - 1 : at
  const blocks = [...(before < at ? blocksOf(messages[before]) : []), ...blocksOf(messages[at + 1])]
  const kept = blocks.some(isFiller) ? folded(blocks.filter((block) => !isFiller(block))) : blocks
  // The cache breakpoint may have been on the filler.
  const cache_control = blocks.find(isFiller)?.cache_control
  const joined = kept.map((block, index) => (index === kept.length - 1 ? { cache_control, ...block } : block))
  const turn = joined.length === 0 ? [] : [{ role: "user", content: joined }]
  return { ...body, messages: messages.toSpliced(before, at + 2 - before, ...turn) }
}

/** Thinking must stay below the cap, and is left out when it cannot. */
export const withOutputCap = (body: JsonObject, cap: number | undefined): JsonObject => {
  if (cap === undefined) return body
  const thinking = asObject(body.thinking)
  const capped = { ...body, max_tokens: cap }
  if ((asCount(thinking?.budget_tokens) ?? 0) < cap) return capped
  if (cap > MIN_THINKING_TOKENS) return { ...capped, thinking: { ...thinking, budget_tokens: cap - 1 } }
  // The server refuses to clear thinking that is turned off.
  const management = asObject(body.context_management)
  const edits = asObjects(management?.edits).filter(({ type }) => !asText(type)?.startsWith("clear_thinking"))
  return { ...capped, thinking: undefined, context_management: edits.length > 0 ? { ...management, edits } : undefined }
}

export const withOutputSchema = (body: JsonObject, schema: JsonObject | undefined): JsonObject =>
  schema === undefined
    ? body
    : { ...body, output_config: { ...asObject(body.output_config), format: { type: "json_schema", schema } } }

/**
 * Replaces the ids that the SDK would not give back to its hook. It drops a call whose id it has seen, and its result
 * too, so the model would make the call again. An id of another form would be changed when its response is replayed.
 */
export const withFreshIds = (output: ReadonlyArray<OutputPart>, body: JsonObject): ReadonlyArray<OutputPart> => {
  const seen = new Set(asObjects(body.messages).flatMap((message) => blocksOf(message).map(({ id }) => id)))
  return output.map((part) =>
    part.type === "tool-call" && (seen.has(part.id) || !callIdPattern.test(part.id))
      ? { ...part, id: `call_${crypto.randomUUID()}` }
      : part
  )
}
