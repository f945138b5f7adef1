import type { Message } from "../../contract/Message.js"
import type { ModelCall } from "../../contract/ModelAdapter.js"
import { nativeState } from "../history.js"
import { instructionsOf, modelFields, toolsField } from "../input.js"
import { requireInteger, type WireOptions } from "../makeAdapter.js"
import * as WireExtensions from "../WireExtensions.js"
import type { AnthropicBody, CacheControl } from "./body.js"
import { messagesTranslator } from "./messages.js"
import { enforceableSchema } from "./outputSchema.js"

export interface AnthropicOptions extends WireOptions<AnthropicBody> {
  /** Turns thinking on. The budget shrinks to stay below a step's output cap, and is left out when it cannot. */
  readonly thinkingBudgetTokens?: number | undefined
  /** Caches the tools, the instructions and the growing conversation, for five minutes or for an hour. */
  readonly promptCaching?: boolean | "1h" | undefined
  /** Adds the tokens of server-side compaction, which the server reports apart, to the usage. */
  readonly countCompaction?: boolean | undefined
}

/** Messages requires a cap. Every Claude model accepts this one. */
export const DEFAULT_MAX_OUTPUT_TOKENS = 4_096

const MIN_THINKING_TOKENS = 1_024

/** Code that is waiting on a pause or on a tool's result goes on in the same container. */
const openContainer = (prompt: ReadonlyArray<Message>): string | undefined => {
  const last = prompt.findLast((message) => message.role !== "tool")
  return last?.role === "assistant" ? nativeState(WireExtensions.response, last)?.containerId : undefined
}

export const anthropicRequest = (
  options: AnthropicOptions & { readonly defaultMaxOutputTokens: number }
): ((call: ModelCall) => AnthropicBody) => {
  const { promptCaching, thinkingBudgetTokens } = options
  requireInteger("thinkingBudgetTokens", thinkingBudgetTokens, MIN_THINKING_TOKENS)
  const messages = messagesTranslator()
  const cache: CacheControl | undefined = promptCaching
    ? { type: "ephemeral", ...(promptCaching === "1h" && { ttl: "1h" }) }
    : undefined

  return (call) => {
    const { outputSchema } = call
    const schema = outputSchema && options.structuredOutput !== "prompt" ? enforceableSchema(outputSchema) : undefined
    const text = instructionsOf(call, schema ? undefined : outputSchema)
    const maxTokens = call.model?.controls?.maxOutputTokens ?? options.defaultMaxOutputTokens
    const thinking = Math.min(thinkingBudgetTokens ?? 0, maxTokens - 1)
    const container = openContainer(call.prompt)
    return {
      ...modelFields(call),
      max_tokens: maxTokens,
      // The breakpoint on the instructions is shared between runs. The one on the request follows this conversation.
      ...(text !== "" && { system: cache ? [{ type: "text", text, cache_control: cache }] : text }),
      ...(cache && { cache_control: cache }),
      messages: messages(call.prompt),
      ...toolsField(call.tools, options.nativeTools, (name, description, input_schema) => ({
        name,
        description,
        input_schema
      })),
      ...(schema && { output_config: { format: { type: "json_schema", schema } } }),
      ...(thinking >= MIN_THINKING_TOKENS && { thinking: { type: "enabled", budget_tokens: thinking } }),
      ...(container && { container })
    }
  }
}
