import { isJsonObject, type Json, type JsonObject } from "../../contract/Json.js"
import { readItems, readTool } from "./responsesInput.js"
import { answerOf, itemsOf } from "./responsesOutput.js"
import { openAiSchemaAt } from "./schemas.js"
import * as Wire from "./wire.js"

export interface Responses extends Wire.Wire {
  /** A stored response, finished. */
  readonly retrieve: (id: string) => JsonObject | undefined
}

/** The Responses API keeps state: stored responses and conversations. */
export const makeResponses = (): Responses => {
  const stored = new Map<Json, { readonly body: JsonObject; readonly items: ReadonlyArray<JsonObject> }>()
  const conversations = new Map<Json, ReadonlyArray<JsonObject>>()

  const read = (body: JsonObject): Wire.Reading => {
    const previous = body.previous_response_id
    const conversation = isJsonObject(body.conversation) ? body.conversation.id : body.conversation
    if (previous && conversation) Wire.refuse("previous_response_id cannot be used with a conversation")
    const seen = previous
      ? (stored.get(previous)?.items ?? Wire.refuse(`Previous response with id '${previous}' not found`))
      : (conversations.get(conversation ?? null) ?? [])
    const sent = typeof body.input === "string" ? [{ role: "user", content: body.input }] : body.input
    const input = [...seen, ...Wire.objectsAt(sent, "input")]
    if (input.length === 0) Wire.refuse("input must not be empty")
    const ids = input.flatMap((item) => item.id ?? [])
    if (new Set(ids).size < ids.length) Wire.refuse("Duplicate item found in the input")
    const { format } = Wire.objectAt(body.text ?? {}, "text")
    const maxOutputTokens = Wire.capAt(body.max_output_tokens, "max_output_tokens")
    if (maxOutputTokens !== undefined && maxOutputTokens < 16) Wire.refuse("max_output_tokens must be at least 16")
    return {
      prompt: readItems(body, input),
      tools: Wire.objectsAt(body.tools ?? [], "tools").map(readTool),
      outputSchema:
        isJsonObject(format) && format.type === "json_schema"
          ? openAiSchemaAt(format.schema, format.strict === true, "text.format.schema")
          : undefined,
      maxOutputTokens,
      answer: (turn, tag) => {
        const id = `resp_${tag}`
        const output = itemsOf(turn, tag, input)
        const answer = answerOf(body, turn, id, output)
        const items = [...input, ...output.map((item) => item.whole)]
        const background = body.background === true || turn.deferred !== undefined
        if (body.store !== false || background) stored.set(id, { body: answer.body, items })
        if (conversation) conversations.set(conversation, items)
        // A background response that is streamed runs to its end like any other.
        const queued = { ...answer.body, status: "queued", output: [], usage: undefined }
        return background ? { ...answer, body: queued } : answer
      }
    }
  }
  return { read, error: Wire.openAiError, retrieve: (id) => stored.get(id)?.body }
}
