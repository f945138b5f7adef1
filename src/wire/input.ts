import * as Either from "effect/Either"
import * as Encoding from "effect/Encoding"
import type { Attachment } from "../contract/Attachment.js"
import { isTextFile } from "../contract/estimate.js"
import type { JsonObject } from "../contract/Json.js"
import type { ModelCall } from "../contract/ModelAdapter.js"
import type { ToolSpec } from "../contract/Tool.js"
import { modelError } from "./errors.js"
import { verbatim } from "./fields.js"
import { type ObjectSchema, objectRoot, oncePerSchema } from "./jsonSchema.js"
import { wellFormed } from "./wellFormed.js"

const promptedText = oncePerSchema((schema) => JSON.stringify({ ...wellFormed(schema), $schema: undefined }))

/** The system messages as one text, with the output schema when the request has no field for it. */
export const instructionsOf = (call: ModelCall, promptedSchema: JsonObject | undefined): string => {
  const texts: Array<string> = []
  for (const message of call.prompt) {
    if (message.role === "system" && message.content.trim() !== "") texts.push(wellFormed(message.content))
  }
  if (promptedSchema !== undefined) {
    const schema = promptedText(promptedSchema)
    texts.push(`Give your final answer as one JSON object that fits this JSON Schema, and nothing else:\n${schema}`)
  }
  return texts.join("\n\n")
}

/** A `tools` field to spread. Several servers refuse an empty list. */
export const toolsField = <Tool>(
  specs: ReadonlyArray<ToolSpec>,
  nativeTools: ReadonlyArray<object> | undefined,
  declare: (name: string, description: string, schema: ObjectSchema) => Tool
): { tools?: Array<Tool> } => {
  const tools = specs.map(({ name, description, inputSchema }) => {
    if (/^[\w-]{1,64}$/.test(name)) return declare(name, wellFormed(description), objectRoot(inputSchema))
    throw modelError("invalid_request", `The tool name "${name}" must be 1 to 64 letters, digits, "_" or "-"`)
  })
  for (const tool of nativeTools ?? []) tools.push(verbatim(wellFormed(tool)))
  return tools.length > 0 ? { tools } : {}
}

/** The `model` and `temperature` fields to spread, each only when the call sets it. */
export const modelFields = ({ model }: ModelCall): { model?: string; temperature?: number } => ({
  ...(model?.id !== undefined && { model: model.id }),
  ...(model?.controls?.temperature !== undefined && { temperature: model.controls.temperature })
})

/** OpenAI routes requests with the same key to the same cache. A key has at most 64 characters. */
export const cacheKeyField = (call: ModelCall, enabled: boolean | undefined): { prompt_cache_key?: string } =>
  enabled && call.sessionId ? { prompt_cache_key: Array.from(wellFormed(call.sessionId)).slice(-64).join("") } : {}

/** The kinds of image that every API takes. */
export const imageTypes = ["image/jpeg", "image/png", "image/gif", "image/webp"] as const

export const urlOf = ({ url, mediaType, data }: Attachment): string => url ?? `data:${mediaType};base64,${data}`

/** OpenAI refuses file data that has no name. */
export const filenameOf = ({ filename, mediaType }: Attachment): string =>
  filename ?? (mediaType === "application/pdf" ? "document.pdf" : "document")

/** The text of an inline text file, which few servers take as a file. */
export const inlineTextOf = (file: Attachment): string | undefined => {
  const { mediaType, data = "", filename } = file
  if (!isTextFile(file)) return undefined
  const text = Either.getOrThrowWith(Encoding.decodeBase64String(data), () =>
    modelError("invalid_request", `The data of the ${mediaType} attachment is not base64`)
  )
  return filename === undefined ? text : `${filename}:\n${text}`
}
