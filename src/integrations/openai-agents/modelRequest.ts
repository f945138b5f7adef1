import {
  type Model,
  type ModelRequest,
  type ModelSettings,
  OpenAIChatCompletionsModel,
  type Tool
} from "@openai/agents"
import type { JsonObject } from "../../contract/Json.js"
import type * as Contract from "../../contract/ProviderEvent.js"
import { asObject } from "../../wire/fields.js"
import { MIN_OUTPUT_TOKENS } from "../../wire/responses/request.js"
import { hostedToolsIn, outputCapOf, serviceTierIn, withOutputCap } from "../../wire/settings.js"
import { leavesTraces } from "../../wire/traces.js"

type Offered = Tool | ModelRequest["tools"][number]

/** The SDK sends `providerData` over its own fields, and what is under one of these keys over that. */
const extraKeys = ["extra_body", "extraBody"]

const rawFields = ({ providerData = {} }: ModelSettings): JsonObject =>
  Object.assign({}, providerData, ...extraKeys.map((key) => providerData[key]))

const hostedForm = (tool: Offered): Array<object> => {
  if (tool.type === "hosted_tool") return [tool.providerData ?? { type: tool.name }]
  return tool.type === "shell" && (tool.environment?.type ?? "local") !== "local" ? [tool] : []
}

/** What the harness must know of a call in order to price it and to cap it. */
export const modelRequestOf = (
  model: string | undefined,
  vendor: string | undefined,
  { modelSettings, tools }: { readonly modelSettings: ModelSettings; readonly tools: ReadonlyArray<Offered> }
): Contract.ModelRequest => {
  const config = rawFields(modelSettings)
  const searches = config.web_search_options ? [{ type: "web_search" }] : []
  const hostedTools = [...new Set(hostedToolsIn([...tools.flatMap(hostedForm), ...searches]))]
  return {
    model,
    vendor,
    serviceTier: serviceTierIn(config),
    hostedTools: hostedTools.length > 0 ? hostedTools : undefined,
    maxOutputTokens: outputCapOf({ config, controls: { maxOutputTokens: modelSettings.maxTokens } })
  }
}

/**
 * The OpenAI client retries by default, which could run a hosted MCP tool twice: even one that asks, if the request
 * carries its approval. This is the mark with which the SDK's runner turns that off.
 */
export const withoutUnsafeRetries = (request: ModelRequest): ModelRequest => {
  const { tools, modelSettings, prompt, _internal }: ModelRequest & { readonly _internal?: object } = request
  const mayAct =
    prompt !== undefined ||
    hostedToolsIn(tools.flatMap(hostedForm)).includes("mcp") ||
    leavesTraces(rawFields(modelSettings))
  return mayAct ? Object.assign({}, request, { _internal: { ..._internal, runnerManagedRetry: true } }) : request
}

/** Puts the cap in every place where the settings hold one. */
export const withCap = (settings: ModelSettings, cap: number, model: Model, name = ""): ModelSettings => {
  const isChat = model instanceof OpenAIChatCompletionsModel
  const maxTokens = isChat ? cap : Math.max(cap, MIN_OUTPUT_TOKENS)
  const lowered = (config: JsonObject | undefined) => withOutputCap({ config }, maxTokens).config
  const providerData = { ...lowered(settings.providerData) }
  for (const key of extraKeys) if (providerData[key]) providerData[key] = lowered(asObject(providerData[key]))
  // OpenAI's reasoning models refuse `max_tokens`, which is what the SDK sends.
  return isChat && (providerData.max_completion_tokens || /^(?:gpt-[5-9]|o\d)/.test(name))
    ? { ...settings, maxTokens: undefined, providerData: { ...providerData, max_completion_tokens: maxTokens } }
    : { ...settings, maxTokens, providerData }
}
