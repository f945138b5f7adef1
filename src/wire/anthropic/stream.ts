import type { Json, JsonObject } from "../../contract/Json.js"
import { sizeOf } from "../AnswerSize.js"
import { modelError } from "../errors.js"
import { asObject, asObjects, asText, present } from "../fields.js"
import type { Assembler, EmitDelta } from "../WireFormat.js"

interface Block {
  readonly fields: Record<string, Json | undefined>
  readonly citations: Array<JsonObject>
}

/** The field of its block that each kind of delta adds to. */
const growingField = new Map<Json | undefined, string>([
  ["text_delta", "text"],
  ["thinking_delta", "thinking"],
  ["input_json_delta", "partial_json"],
  ["signature_delta", "signature"],
  ["compaction_delta", "content"]
])

export const anthropicAssembler = (emit: EmitDelta): Assembler => {
  const blocks = new Map<Json | undefined, Block>()
  let message: JsonObject = {}
  let usage: JsonObject | undefined
  let stopped = false

  const announce = ({ text, thinking }: JsonObject) => {
    if (typeof text === "string") emit("text.delta", text)
    else if (typeof thinking === "string") emit("reasoning.delta", thinking)
  }

  const start = (index: Json | undefined, block: JsonObject) => {
    const fields = block.input === undefined ? { ...block } : { partial_json: "", ...block }
    blocks.set(index, { fields, citations: [...asObjects(block.citations)] })
    if (block.type === "text" || block.type === "thinking") announce(block)
  }

  const grow = (index: Json | undefined, delta: JsonObject) => {
    const field = growingField.get(delta.type)
    const block = blocks.get(index)
    if (block === undefined) {
      if (field === undefined) return
      throw modelError("invalid_response", "The stream added to a block that it had not started")
    }
    if (field === undefined) {
      if (delta.type === "citations_delta") block.citations.push(...asObjects([delta.citation ?? null]))
      return
    }
    block.fields[field] = (asText(block.fields[field]) ?? "") + (asText(delta[field]) ?? "")
    if (delta.encrypted_content) block.fields.encrypted_content = delta.encrypted_content
    announce(delta)
  }

  const take = (event: JsonObject) => {
    switch (event.type) {
      case "content_block_delta":
        return grow(event.index, asObject(event.delta) ?? {})
      case "content_block_start":
        return start(event.index, asObject(event.content_block) ?? {})
      case "message_start":
        message = asObject(event.message) ?? {}
        usage = asObject(message.usage)
        for (const [index, block] of asObjects(message.content).entries()) start(index, block)
        return
      case "message_delta":
        message = { ...message, ...present(asObject(event.delta)) }
        if (event.usage) usage = { ...usage, ...present(asObject(event.usage)) }
        return
      case "message_stop":
        stopped = true
    }
  }

  return {
    push: (event) => {
      take(event)
      const kept = event.delta ?? event.content_block ?? event.message
      return kept === undefined ? undefined : sizeOf(kept)
    },
    progress: () => (stopped && message.stop_reason ? "closed" : "open"),
    body: () => ({
      ...message,
      usage,
      content: Array.from(blocks.values(), ({ fields, citations }) =>
        citations.length > 0 ? { ...fields, citations } : fields
      )
    })
  }
}
