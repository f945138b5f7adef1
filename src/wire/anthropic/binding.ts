import { createHash } from "node:crypto"
import type { ModelCall } from "../../contract/ModelAdapter.js"
import type { ResponseInfo } from "../WireExtensions.js"
import type { AnthropicMessage } from "./body.js"

// A thinking block's signature covers the instructions, the tools and the messages before it. Leaving out all the
// thinking before some point is safe, and leaving out a block from the middle is not.

/** What a response records of the request that it answered. */
export type Binding = Pick<ResponseInfo, "prefix" | "thinkingDropped">

/** It matches no request, so the thinking before a response that has it is left out too. */
export const NO_PREFIX = "none"

/** The bindings of the translated responses that have one. */
export const bindings: WeakMap<AnthropicMessage, Binding> = new WeakMap()

export const isThinking = ({ type }: { readonly type?: unknown }): boolean =>
  type === "thinking" || type === "redacted_thinking"

const hashOf = (value: unknown): string =>
  createHash("sha256").update(JSON.stringify(value)).digest("base64url").slice(0, 22)

const withoutThinking = (message: AnthropicMessage): AnthropicMessage =>
  message.role === "assistant" && message.content.some(isThinking)
    ? { role: "assistant", content: message.content.filter((block) => !isThinking(block)) }
    : message

/** Each message is hashed once, onto the hash of what came before it. */
const links = new WeakMap<AnthropicMessage, { before: string; after: string; bare: AnthropicMessage }>()

const linkOf = (message: AnthropicMessage, before: string) => {
  let link = links.get(message)
  if (link?.before !== before) {
    const bare = withoutThinking(message)
    link = { before, after: hashOf([before, bare]), bare }
    links.set(message, link)
  }
  return link
}

const heads = new WeakMap<ModelCall["tools"], { parts: ReadonlyArray<unknown>; hash: string }>()

/** The hash of what comes before the messages. It is the same from step to step, and so is computed once. */
const headOf = (tools: ModelCall["tools"], parts: ReadonlyArray<unknown>): string => {
  let head = heads.get(tools)
  if (!head?.parts.every((part, index) => part === parts[index])) {
    head = {
      parts,
      hash: hashOf([tools.map(({ name, description, inputSchema }) => [name, description, inputSchema]), parts])
    }
    heads.set(tools, head)
  }
  return head.hash
}

interface Bound {
  readonly messages: Array<AnthropicMessage>
  /** The hash of the whole request. Nothing is hashed in a conversation that has no thinking. */
  readonly prefix: () => string
}

/**
 * Leaves out the last thinking whose prefix has changed, and all thinking before it. `preamble` is whatever the
 * server reads before the messages, besides the call's tools.
 */
export const withValidThinking = (
  messages: Array<AnthropicMessage>,
  call: ModelCall,
  preamble: ReadonlyArray<unknown>,
  checksPrefix: boolean
): Bound => {
  const bare: Array<AnthropicMessage> = []
  let hash: string | undefined
  const hashUpTo = (end: number): string => {
    hash ??= headOf(call.tools, preamble)
    for (const message of messages.slice(bare.length, end)) {
      const link = linkOf(message, hash)
      bare.push(link.bare)
      hash = link.after
    }
    return hash
  }
  let validFrom = 0
  messages.forEach((message, index) => {
    const binding = bindings.get(message)
    if (binding?.thinkingDropped) validFrom = index
    if (checksPrefix && binding?.prefix !== undefined && binding.prefix !== hashUpTo(index)) validFrom = index + 1
  })
  if (call.dropReasoning) validFrom = messages.length
  if (validFrom > 0) hashUpTo(validFrom)
  return {
    messages: validFrom === 0 ? messages : bare.slice(0, validFrom).concat(messages.slice(validFrom)),
    prefix: () => hashUpTo(messages.length)
  }
}
