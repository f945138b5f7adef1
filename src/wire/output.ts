import type { Extension } from "../contract/Extension.js"
import { roundedIn } from "../contract/exactNumbers.js"
import { isJson, isJsonObject, type Json, type JsonObject } from "../contract/Json.js"
import type { FinishReason, NativePart, OutputPart, TextPart, ToolCallPart } from "../contract/Message.js"
import type { ModelCandidate } from "../contract/ModelCandidate.js"
import type { ReportedUsage } from "../contract/Usage.js"
import { asCount, asObject, asText, parseJson, present } from "./fields.js"
import { parsedArgumentsText } from "./numbers.js"
import * as WireExtensions from "./WireExtensions.js"

/** An `extensions` field to spread, or nothing when there are none. */
export const carrying = (...found: ReadonlyArray<Extension | undefined>): { extensions?: Array<Extension> } => {
  const extensions = found.filter((extension) => extension !== undefined)
  return extensions.length > 0 ? { extensions } : {}
}

export const echoOf = (fields: JsonObject): Extension | undefined => {
  const kept = present(fields)
  return Object.keys(kept).length > 0 ? WireExtensions.echo.make(kept) : undefined
}

export const textPart = (text: string, citations: ReadonlyArray<JsonObject>, echo?: Extension): TextPart => ({
  type: "text",
  text,
  ...carrying(citations.length > 0 ? WireExtensions.citations.make(citations) : undefined, echo)
})

export const hostedOf = (block: JsonObject): Extension =>
  WireExtensions.hosted.make({ ...block, type: asText(block.type) ?? "unknown" })

export const nativePart = (block: JsonObject): NativePart => ({ type: "native", extensions: [hostedOf(block)] })

type Arguments = Pick<ToolCallPart, "input" | "rawInput">

export const textOfArguments = (raw: Json): string => {
  if (typeof raw === "string") return raw
  return isJson(raw) ? parsedArgumentsText(raw) : "(arguments nested too deeply, or with a number out of range)"
}

const NO_ARGUMENTS = /^(?:null)?$/

/** Arguments as text or already parsed. Empty ones and `null` mean `{}`, unless the response was cut off before they came. */
export const readArguments = (raw: Json | undefined, cutOff: boolean): Arguments => {
  const text = textOfArguments(raw ?? "")
  if (NO_ARGUMENTS.test(text.trim()) && !cutOff) return { input: {} }
  const input = parseJson(text)
  // Some servers encode the object twice. A string could not be a tool's input, so that has one reading.
  if (typeof input === "string" && /^\s*["{]/.test(input)) return readArguments(input, cutOff)
  return isJsonObject(input) && isJson(input) && roundedIn(text) === undefined ? { input } : brokenArguments(text)
}

export const brokenArguments = (raw: Json | undefined): Arguments => ({
  input: null,
  rawInput: textOfArguments(raw ?? {})
})

type Readings = { [K in keyof ReportedUsage]: ReportedUsage[K] | undefined }

/** A server that reports no input, no output and no use of its own tools has not counted. */
export const reportedUsage = ({ hostedCalls = {}, ...usage }: Readings): ReportedUsage | undefined => {
  const used = Object.entries(hostedCalls).filter(([, count]) => count > 0)
  if (used.length > 0) return { ...present(usage), hostedCalls: Object.fromEntries(used) }
  return usage.inputTokens || usage.outputTokens ? present(usage) : undefined
}

/** How often each name occurs. */
export const tally = (names: ReadonlyArray<string | undefined>): Record<string, number> => {
  const counts = new Map<string, number>()
  for (const name of names) if (name !== undefined) counts.set(name, (counts.get(name) ?? 0) + 1)
  return Object.fromEntries(counts)
}

/** The counts under `server_tool_use`, such as `web_search_requests`, which Anthropic and OpenRouter give. */
export const reportedHostedCalls = (usage: JsonObject): Record<string, number> =>
  Object.fromEntries(
    Object.entries(asObject(usage.server_tool_use) ?? {}).flatMap(([field, value]) => {
      const count = asCount(value)
      return count === undefined ? [] : [[field.replace(/_requests$/, ""), count]]
    })
  )

const withDistinctIds = (output: ReadonlyArray<OutputPart>): Array<OutputPart> => {
  const taken = new Set([""])
  return output.map((part) => {
    if (part.type !== "tool-call") return part
    const id = taken.has(part.id) ? `call_${crypto.randomUUID().replaceAll("-", "")}` : part.id
    taken.add(id)
    return { ...part, id }
  })
}

/** Servers mislabel ordinary endings, so the output decides between them. */
const settleFinish = (said: FinishReason, output: ReadonlyArray<OutputPart>): FinishReason => {
  if (said !== "stop" && said !== "other") return said
  if (output.some((part) => part.type === "refusal")) return "refusal"
  return output.some((part) => part.type === "tool-call" && part.native === undefined) ? "tool-calls" : said
}

/** Nothing to show, and either no reason for that or the promise of a call, which the server could not parse. */
const lostItsAnswer = (stopReason: string | undefined, output: ReadonlyArray<OutputPart>): boolean =>
  stopReason === undefined
    ? output.length === 0
    : /^(?:tool_calls|tool_use|function_call)$/i.test(stopReason) &&
      output.every((part) => part.type === "reasoning" || (part.type === "text" && part.text.trim() === ""))

export const makeCandidate = (found: {
  readonly output: ReadonlyArray<OutputPart>
  /** "stop" for any ordinary ending, with or without calls. */
  readonly finishReason: FinishReason
  readonly usage: ReportedUsage | undefined
  readonly model: string | undefined
  readonly info: WireExtensions.ResponseInfo
  readonly echo?: Extension | undefined
}): ModelCandidate => ({
  output: withDistinctIds(found.output),
  finishReason: lostItsAnswer(found.info.stopReason, found.output)
    ? "other"
    : settleFinish(found.finishReason, found.output),
  ...(found.usage && { usage: found.usage }),
  ...(found.model && { model: found.model }),
  ...carrying(WireExtensions.response.make(present({ ...found.info })), found.echo)
})
