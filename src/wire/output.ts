import type { Extension } from "../contract/Extension.js"
import { isJson, isJsonObject, type Json, type JsonObject } from "../contract/Json.js"
import type { FinishReason, NativePart, OutputPart, TextPart, ToolCallPart } from "../contract/Message.js"
import type { ModelCandidate } from "../contract/ModelCandidate.js"
import type { ReportedUsage } from "../contract/Usage.js"
import { asText, parseJson, present } from "./fields.js"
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

/** Arguments as text or already parsed. Empty ones mean `{}`, unless the response was cut off before they came. */
export const readArguments = (raw: Json | undefined, cutOff: boolean): Pick<ToolCallPart, "input" | "rawInput"> => {
  const given = raw ?? ""
  const isEmpty = typeof given === "string" && given.trim() === ""
  if (isEmpty && !cutOff) return { input: {} }
  const input = typeof given === "string" ? parseJson(given) : given
  return isJsonObject(input) && isJson(input) ? { input } : brokenArguments(given)
}

export const brokenArguments = (raw: Json | undefined): Pick<ToolCallPart, "input" | "rawInput"> => ({
  input: null,
  rawInput: typeof raw === "string" ? raw : JSON.stringify(raw ?? {})
})

/** A server that reports no input and no output has not counted. */
export const reportedUsage = (usage: { [K in keyof ReportedUsage]: number | undefined }): ReportedUsage | undefined =>
  usage.inputTokens || usage.outputTokens ? present(usage) : undefined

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
  finishReason: settleFinish(found.finishReason, found.output),
  ...(found.usage && { usage: found.usage }),
  ...(found.model && { model: found.model }),
  ...carrying(WireExtensions.response.make(present({ ...found.info })), found.echo)
})
