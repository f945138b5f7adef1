import { createHash } from "node:crypto"
import { canonicalJson, type Json, type JsonObject } from "../../contract/Json.js"
import { claudeVersion } from "../../wire/anthropic/models.js"
import { objectAt, objectsAt, refuse, sign, stringAt } from "./wire.js"

const BINDING_BETA = "thinking-binding-controls-2026-08-01"

const thinkingOf = (body: JsonObject): JsonObject => objectAt(body.thinking ?? {}, "thinking")

/** The thinking mode and output cap must fit the model. An id that is not Claude's takes any. */
export const checkLimits = (body: JsonObject, maxTokens: number): void => {
  const { type, budget_tokens: budget } = thinkingOf(body)
  if (typeof budget === "number" && (budget < 1024 || budget >= maxTokens)) {
    refuse("thinking.budget_tokens must be at least 1024, and below max_tokens")
  }
  const version = claudeVersion(String(body.model))
  if (version === undefined) return
  if (type === "enabled" && version > 4.6)
    refuse(`${body.model} has no "thinking.type.enabled": use "thinking.type.adaptive"`)
  if (type === "adaptive" && version < 4.6) refuse(`${body.model} has no adaptive thinking`)
  const ceiling = version < 4.6 ? 64_000 : 128_000
  if (maxTokens > ceiling) refuse(`max_tokens can be at most ${ceiling} on ${body.model}`)
}

const uncached = ({ cache_control: _, ...block }: JsonObject): JsonObject => block

/**
 * Checks the thinking blocks of one request, in order, and signs that of its answer. After Claude 5, a signature
 * also holds a hash of all that came before its block, and names the thinking before it. So the server needs no state.
 */
export class Signatures {
  readonly #prefix = createHash("sha256")
  readonly #binds: boolean
  readonly #dropsStale: boolean
  #previous = ""

  constructor(body: JsonObject, system: ReadonlyArray<JsonObject>, betas: string) {
    const binding = thinkingOf(body).block_binding
    if (binding && !betas.includes(BINDING_BETA)) refuse(`thinking.block_binding needs anthropic-beta: ${BINDING_BETA}`)
    this.#dropsStale = objectAt(binding ?? {}, "thinking.block_binding").prefix_mismatch_behavior === "drop_block"
    this.#binds = (claudeVersion(String(body.model)) ?? 0) > 5
    this.#prefix.update(canonicalJson([system.map(uncached), objectsAt(body.tools ?? [], "tools").map(uncached)]))
  }

  #hash(): string {
    return this.#prefix.copy().digest("hex")
  }

  read(role: Json | undefined, block: JsonObject, path: string): void {
    if (block.type === "redacted_thinking") return
    if (block.type !== "thinking") {
      if (this.#binds) this.#prefix.update(canonicalJson([role ?? null, uncached(block)]))
      return
    }
    const invalid = `${path}: Invalid \`signature\` in \`thinking\` block`
    const [seal, prefix, previous] = String(block.signature).split(".")
    if (seal !== sign("messages", stringAt(block.thinking, "thinking"))) refuse(invalid)
    if (!this.#binds || prefix === undefined) return
    if (prefix === this.#hash() && (this.#previous === "" || this.#previous === previous)) this.#previous = prefix
    else if (!this.#dropsStale) refuse(`${invalid}. The block is bound to a different conversation.`)
  }

  /** The signature of the answer's thinking, which comes after these blocks of the same answer. */
  next(thinking: string, before: ReadonlyArray<JsonObject>): string {
    const seal = sign("messages", thinking)
    if (!this.#binds) return seal
    for (const block of before) if (block.type !== "thinking") this.read("assistant", block, "native")
    return `${seal}.${this.#hash()}.${this.#previous}`
  }
}
