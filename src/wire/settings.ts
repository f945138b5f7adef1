import type { JsonObject } from "../contract/Json.js"
import type { ModelSettings } from "../contract/ModelAdapter.js"
import { asText } from "./fields.js"

const capFields = ["max_tokens", "max_completion_tokens", "max_output_tokens"]

const configuredCaps = (config: JsonObject | undefined): Array<readonly [string, number]> =>
  config === undefined
    ? []
    : capFields.map((field) => [field, Math.floor(Number(config?.[field]))] as const).filter(([, cap]) => cap >= 1)

/** The lowest of the caps in `controls` and, under any API's name for it, in `config`. */
export const outputCapOf = (settings: ModelSettings | undefined): number | undefined => {
  const caps = configuredCaps(settings?.config).map(([, cap]) => cap)
  const lowest = Math.min(settings?.controls?.maxOutputTokens ?? Number.POSITIVE_INFINITY, ...caps)
  return lowest === Number.POSITIVE_INFINITY ? undefined : lowest
}

/** Sets the cap in `config` as well, for an adapter that spreads that over its request. */
export const withOutputCap = (settings: ModelSettings | undefined, maxOutputTokens: number): ModelSettings => {
  const lowered = configuredCaps(settings?.config).map(([field]) => [field, maxOutputTokens])
  const { id, controls, config } = settings ?? {}
  const capped = { controls: Object.assign({}, controls, { maxOutputTokens }), ...(id !== undefined && { id }) }
  return config === undefined
    ? capped
    : Object.assign(capped, { config: { ...config, ...Object.fromEntries(lowered) } })
}

/** For `send`. The body already holds the cap, and servers refuse it under a second name. */
export const withoutConfiguredCap = (settings: ModelSettings): ModelSettings => {
  if (settings.config === undefined) return settings
  const caps = new Map(configuredCaps(settings.config))
  if (caps.size === 0) return settings
  return {
    ...settings,
    config: Object.fromEntries(Object.entries(settings.config).filter(([key]) => !caps.has(key)))
  }
}

/** The types of the vendor's own tools in a list, with no date or "preview". */
export const hostedToolsIn = (tools: ReadonlyArray<object>): Array<string> =>
  tools
    .map((tool) => ("type" in tool && typeof tool.type === "string" ? tool.type : "function"))
    .filter((type) => type !== "function" && type !== "custom")
    .map((type) => type.replace(/(?:_preview)?(?:_\d{4}_?\d\d_?\d\d)?$/, ""))

/** Anthropic's fast mode is asked for, and reported, apart from its tiers. */
export const serviceTierIn = (fields: JsonObject | undefined): string | undefined =>
  fields?.speed === "fast" ? "fast" : asText(fields?.service_tier)
