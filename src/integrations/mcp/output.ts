import { isDeepStrictEqual } from "node:util"
import type { CallToolResult, ContentBlock } from "@modelcontextprotocol/client"
import * as Option from "effect/Option"
import * as Tool from "../../agent/Tool.js"
import type { Attachment } from "../../contract/Attachment.js"

/** The keys under which servers put a plain result, since structured content once had to be an object. */
const WRAPPING_KEYS = ["content", "result"]

const parseJson = Option.liftThrowable((text: string): unknown => JSON.parse(text))

const textOf = (block: ContentBlock): string => {
  switch (block.type) {
    case "text":
      return block.text
    case "image":
    case "audio":
      return `[${block.type}: ${block.mimeType}]`
    case "resource_link":
      return `[${block.name}: ${block.uri}]`
    case "resource":
      return "text" in block.resource ? block.resource.text : `[file: ${block.resource.uri}]`
  }
}

const attached = (data: string, mimeType: string | undefined, filename?: string): Array<Attachment> => {
  const mediaType = mimeType || "application/octet-stream"
  const type = mediaType.startsWith("image/") ? "image" : "file"
  return data === "" ? [] : [{ type, mediaType, data, ...(filename ? { filename } : {}) }]
}

const attachmentsOf = (block: ContentBlock): Array<Attachment> => {
  if (block.type === "image" || block.type === "audio") return attached(block.data, block.mimeType)
  if (block.type !== "resource" || !("blob" in block.resource)) return []
  const { blob, mimeType, uri } = block.resource
  return attached(blob, mimeType, uri.split(/[?#]/, 1)[0]?.split("/").at(-1))
}

const repeatsContent = ({ content, structuredContent }: CallToolResult): boolean => {
  const holds = (value: unknown): boolean =>
    isDeepStrictEqual(structuredContent, value) ||
    WRAPPING_KEYS.some((key) => isDeepStrictEqual(structuredContent, { [key]: value }))
  const texts = content.flatMap((block) => (block.type === "text" ? [block.text] : []))
  return (
    (content.length > 0 && holds(content)) || texts.some((text) => holds(text) || Option.exists(parseJson(text), holds))
  )
}

/** From here up, a number is written with an exponent, and so is not taken for exact. */
const EXPONENT_FROM = 1e21

/** The SDK has parsed the result, so a 64-bit id is by now a neighbour of the real one, which a model would act on. */
const unlessRounded = (_key: string, value: unknown): unknown =>
  typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER && Math.abs(value) < EXPONENT_FROM
    ? `[about ${value.toPrecision(12)}: its exact digits were lost]`
    : value

/** The content as text, and then the structured content unless that says nothing more. */
export const resultText = (result: CallToolResult): string => {
  const lines = result.content.map(textOf)
  if (result.structuredContent !== undefined && !repeatsContent(result)) {
    // Some servers repeat an image there, and base64 is of no use to a model.
    const binary = new Set<unknown>(result.content.flatMap(attachmentsOf).map(({ data }) => data))
    lines.push(
      JSON.stringify(result.structuredContent, (key, value) =>
        binary.has(value) ? "[attached]" : unlessRounded(key, value)
      )
    )
  }
  return lines.join("\n")
}

/** What the model is shown. Structured content that comes alone stays a JSON value. */
export const outputOf = (result: CallToolResult): unknown => {
  if (result.content.length === 0 && result.structuredContent !== undefined)
    return JSON.parse(JSON.stringify(result.structuredContent, unlessRounded))
  const attachments = result.content.flatMap(attachmentsOf)
  return attachments.length === 0 ? resultText(result) : Tool.withAttachments(resultText(result), attachments)
}
