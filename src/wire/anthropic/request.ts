import type { JsonObject } from "../../contract/Json.js"
import type { Message } from "../../contract/Message.js"
import type { ModelCall } from "../../contract/ModelAdapter.js"
import { asObjects } from "../fields.js"
import { nativeState } from "../history.js"
import { instructionsOf, modelFields, toolsField } from "../input.js"
import { requireInteger, type WireOptions } from "../makeAdapter.js"
import { outputCapOf } from "../settings.js"
import { vendorRules } from "../vendors.js"
import * as WireExtensions from "../WireExtensions.js"
import { type Binding, isThinking, withValidThinking } from "./binding.js"
import type { AnthropicBody, CacheControl, Effort } from "./body.js"
import { joinTurns, turnsTranslator } from "./messages.js"
import { claudeVersion } from "./models.js"
import { enforceableSchema } from "./outputSchema.js"
import { MIN_THINKING_TOKENS, type ThinkingOptions, thinkingField } from "./thinking.js"

export interface AnthropicOptions extends WireOptions<AnthropicBody>, ThinkingOptions {
  /** How hard the model works on an answer, thinking included. */
  readonly effort?: Effort | undefined
  /** Caches the tools, the instructions and the growing conversation, for five minutes or for an hour. */
  readonly promptCaching?: boolean | "1h" | undefined
  /** Adds the tokens of server-side compaction, which the server reports apart, to the usage. */
  readonly countCompaction?: boolean | undefined
}

/** Code that is waiting on a pause or on a tool's result goes on in the same container. */
const openContainer = (prompt: ReadonlyArray<Message>): string | undefined => {
  const last = prompt.findLast((message) => message.role !== "tool")
  return last?.role === "assistant" ? nativeState(WireExtensions.response, last)?.containerId : undefined
}

/** Claude before 5 does not check a prefix, and neither it nor another maker's model may lose thinking in a turn. */
const checksPrefix = (model: string | undefined, vendor: string | undefined): boolean => {
  const version = claudeVersion(model)
  return version === undefined ? vendor === undefined || vendor === "anthropic" : version >= 5
}

const requestBindings = new WeakMap<AnthropicBody, (hasThinking: boolean) => Binding>()

/** What the response to a request must record, for its thinking to be sent back only where that is valid. */
export const bindingOf = (request: AnthropicBody, response: JsonObject): Binding | undefined =>
  requestBindings.get(request)?.(asObjects(response.content).some(isThinking))

export const anthropicRequest = (
  options: AnthropicOptions,
  defaultCap: (model: string | undefined) => number
): ((call: ModelCall) => AnthropicBody) => {
  const { promptCaching, effort } = options
  requireInteger("thinkingBudgetTokens", options.thinkingBudgetTokens, MIN_THINKING_TOKENS)
  if (options.thinking !== undefined && options.thinking !== "adaptive") {
    throw new RangeError(`thinking must be "adaptive", but is ${JSON.stringify(options.thinking)}`)
  }
  const turns = turnsTranslator(options.resultAttachments ?? vendorRules(options.vendor).media.images)
  const cache: CacheControl | undefined = promptCaching
    ? { type: "ephemeral", ...(promptCaching === "1h" && { ttl: "1h" }) }
    : undefined

  return (call) => {
    const { outputSchema } = call
    const schema = outputSchema && options.structuredOutput !== "prompt" ? enforceableSchema(outputSchema) : undefined
    const text = instructionsOf(call, schema ? undefined : outputSchema)
    const { id, config } = call.model ?? {}
    const maxTokens = outputCapOf(call.model) ?? defaultCap(id)
    const preamble = [text || config?.system, options.nativeTools, config?.tools]
    const bound = withValidThinking(turns(call.prompt), call, preamble, checksPrefix(id, options.vendor))
    const container = openContainer(call.prompt)
    const body: AnthropicBody = {
      ...modelFields(call),
      max_tokens: maxTokens,
      // The breakpoint on the instructions is shared between runs. The one on the request follows this conversation.
      ...(text !== "" && { system: cache ? [{ type: "text", text, cache_control: cache }] : text }),
      ...(cache && { cache_control: cache }),
      messages: joinTurns(bound.messages, call.prompt),
      ...toolsField(call.tools, options.nativeTools, (name, description, input_schema) => ({
        name,
        description,
        input_schema
      })),
      ...((schema || effort) && {
        output_config: { ...(schema && { format: { type: "json_schema", schema } }), ...(effort && { effort }) }
      }),
      ...thinkingField(options, id, maxTokens),
      ...(container && { container })
    }
    requestBindings.set(body, (hasThinking) => ({
      prefix: hasThinking ? bound.prefix() : undefined,
      thinkingDropped: call.dropReasoning
    }))
    return body
  }
}
