import type { Json, JsonObject } from "../../contract/Json.js"
import { sizeOf } from "../AnswerSize.js"
import { ServerFault } from "../errors.js"
import { asObject, asObjects, asText, present } from "../fields.js"
import type { Assembler, EmitDelta } from "../WireFormat.js"
import { callAssembler } from "./calls.js"
import { contentReader } from "./content.js"
import { finishOf } from "./finish.js"
import { firstChoice } from "./response.js"

/** OpenRouter streams each text or summary in pieces, with the signature last. Encrypted entries come whole. */
const mergeDetail = (details: Array<JsonObject>, piece: JsonObject): void => {
  const last = details.at(-1)
  const field = piece.type === "reasoning.text" ? "text" : piece.type === "reasoning.summary" ? "summary" : undefined
  const startsAnother = asText(last?.signature) !== undefined && asText(piece.text) !== undefined
  if (field === undefined || last === undefined || last.type !== piece.type || last.index !== piece.index) {
    details.push(piece)
  } else if (startsAnother) {
    details.push(piece)
  } else {
    details[details.length - 1] = {
      ...last,
      ...present(piece),
      ...present({ signature: asText(piece.signature) ?? last.signature }),
      [field]: (asText(last[field]) ?? "") + (asText(piece[field]) ?? "")
    }
  }
}

export const chatAssembler = (emit: EmitDelta): Assembler => {
  let text = ""
  let reasoning = ""
  let refusal = ""
  let reasoningField = "reasoning"
  let extraContent: Json | undefined
  let id: string | undefined
  let model: string | undefined
  let tier: string | undefined
  let usage: JsonObject | undefined
  let finish: JsonObject | undefined
  const finishingDeltas = new Set<string>()
  const details: Array<JsonObject> = []
  const annotations: Array<JsonObject> = []
  const calls = callAssembler()
  const content = contentReader((kind, piece) => {
    if (kind === "text.delta") text += piece
    else reasoning += piece
    emit(kind, piece)
  })

  const takeDelta = (delta: JsonObject) => {
    content.take(delta)
    if (typeof delta.reasoning_content === "string") reasoningField = "reasoning_content"
    if (typeof delta.refusal === "string") refusal += delta.refusal
    extraContent ??= delta.extra_content
    for (const fragment of asObjects(delta.tool_calls)) calls.take(fragment)
    if (delta.function_call) calls.take({ function: delta.function_call })
    for (const piece of asObjects(delta.reasoning_details)) mergeDetail(details, piece)
    for (const annotation of asObjects(delta.annotations)) annotations.push(annotation)
  }

  const takeFinish = (choice: JsonObject, delta: JsonObject) => {
    // A finishing chunk may hold text or a whole call, and may be sent twice.
    const key = JSON.stringify(delta)
    if (!finishingDeltas.has(key)) takeDelta(delta)
    finishingDeltas.add(key)
    content.end()
    // A later ordinary ending must not hide an earlier cut-off.
    const { reason } = finishOf(choice)
    if (finish === undefined || (reason !== "stop" && reason !== "other")) finish = choice
  }

  return {
    push: (chunk) => {
      id ??= asText(chunk.id)
      model ??= asText(chunk.model)
      tier = asText(chunk.service_tier) ?? tier
      const groq = asObject(chunk.x_groq)
      const choice = firstChoice(chunk)
      // Usage can come twice, so the later replaces the earlier.
      usage = asObject(chunk.usage) ?? asObject(groq?.usage) ?? asObject(choice?.usage) ?? usage
      const error = choice?.error ?? groq?.error
      if (error) throw new ServerFault(error)
      if (choice === undefined) return undefined
      const delta = asObject(choice.delta) ?? {}
      if (choice.finish_reason) takeFinish(choice, delta)
      else takeDelta(delta)
      return choice.delta === undefined ? undefined : sizeOf(delta)
    },
    // Usage or an error may still follow the finish reason.
    progress: () => (finish === undefined ? "open" : "finished"),
    body: () => {
      const message = {
        content: text,
        [reasoningField]: reasoning,
        reasoning_details: details,
        refusal,
        annotations,
        tool_calls: calls.calls(),
        extra_content: extraContent
      }
      return { id, model, service_tier: tier, usage, choices: [Object.assign({}, finish, { message })] }
    }
  }
}
