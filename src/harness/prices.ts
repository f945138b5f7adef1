import type * as GenAiPrices from "@pydantic/genai-prices"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { ModelRequest } from "../contract/ProviderEvent.js"
import type { Billing, TokenUsage } from "../contract/Usage.js"
import type { Listing, Setup } from "../plan/types.js"

const Rate = Schema.Finite.pipe(Schema.nonNegative())

/** US dollars for a million tokens. Cache reads and writes cost as much as other input, unless given. */
export const Price = Schema.Struct({
  input: Rate,
  output: Rate,
  cachedInput: Schema.optional(Rate),
  cacheWrite: Schema.optional(Rate),
  /** A write to a one-hour cache. Twice `input`, unless given. */
  cacheWriteOneHour: Schema.optional(Rate),
  /** US dollars for a thousand uses of each hosted tool, such as `web_search`. */
  hostedCalls: Schema.optional(Schema.Record({ key: Schema.String, value: Rate }))
})
export type Price = typeof Price.Type

export interface PriceList {
  readonly lookUp: Setup["lookUp"]
  readonly load: Effect.Effect<void>
  /** `lookUp`, loading the list first where that is needed. */
  readonly listingOf: (model: ModelRequest) => Effect.Effect<Listing>
}

const MAX_REMEMBERED_MODELS = 1_000

/** These run on the user's own machines, where a hosted model's price does not apply. */
const localVendors: ReadonlySet<string | undefined> = new Set(["ollama", "vllm", "llamacpp"])

/** Hosted tools for which vendors charge only tokens. */
const freeTools =
  /^(?:web_fetch|mcp|mcp_toolset|tool_search|bash|text_editor|memory|computer|local_shell|apply_patch|custom|function)(?:_|$)/

/** The list's name for the uses of each hosted tool. */
const hostedUnits: ReadonlyMap<string, string> = new Map([
  ["web_search", "web_searches"],
  ["web_search_preview", "web_searches"],
  ["file_search", "storage_searches"],
  ["x_search", "social_searches"],
  ["code_execution", "code_executions"],
  ["code_interpreter", "code_executions"]
])

const unlisted: Listing = { pricesHosted: () => false }

/** Servers sometimes report parts that add up to more than the whole. */
const inputParts = ({
  inputTokens,
  cachedInputTokens,
  cacheWriteTokens,
  oneHourCacheWriteTokens = 0
}: TokenUsage & Billing) => {
  const read = Math.min(cachedInputTokens, inputTokens)
  const written = Math.min(cacheWriteTokens, inputTokens - read)
  return { read, written, forAnHour: Math.min(oneHourCacheWriteTokens, written), fresh: inputTokens - read - written }
}

const flatListing = (price: Price): Listing & { readonly costOf: object } => {
  const { input, output, cachedInput = input, cacheWrite = input, cacheWriteOneHour = 2 * input } = price
  const fees = new Map(Object.entries(price.hostedCalls ?? {}))
  return {
    pricesHosted: (tool) => fees.has(tool) || freeTools.test(tool),
    costOf: (usage) => {
      const { read, written, forAnHour, fresh } = inputParts(usage)
      const prompt =
        fresh * input + read * cachedInput + (written - forAnHour) * cacheWrite + forAnHour * cacheWriteOneHour
      let cost = (prompt + usage.outputTokens * output) / 1_000_000
      for (const tool in usage.hostedCalls) cost += ((usage.hostedCalls[tool] ?? 0) * (fees.get(tool) ?? 0)) / 1_000
      return cost
    }
  }
}

const isFlat = Schema.is(
  Schema.Struct({
    input_mtok: Rate,
    output_mtok: Rate,
    cache_read_mtok: Schema.optional(Rate),
    cache_write_mtok: Schema.optional(Rate),
    requests_kcount: Schema.optional(Schema.Never)
  })
)

const bundledListing = (
  { calcPrice, findProvider }: typeof GenAiPrices,
  model: string,
  vendor: string | undefined
): Listing => {
  // A vendor that the list does not know is most likely a gateway, which passes on the maker's price.
  const providerId = vendor === undefined ? undefined : findProvider({ providerId: vendor })?.id
  const found = localVendors.has(vendor) ? null : calcPrice({ input_tokens: 1 }, model, { providerId })
  if (!found) return unlisted
  const { prices, context_window: window } = found.model
  const provider = { ...found.provider, models: [found.model] }
  const flat =
    isFlat(prices) &&
    flatListing({
      input: prices.input_mtok,
      output: prices.output_mtok,
      cachedInput: prices.cache_read_mtok,
      cacheWrite: prices.cache_write_mtok
    })
  const unitOf = (tool: string): string | undefined => {
    const unit = hostedUnits.get(tool)
    return found.model_price[`${unit}_kcount`] === undefined ? undefined : unit
  }
  return {
    window,
    pricesHosted: (tool) => unitOf(tool) !== undefined || freeTools.test(tool),
    costOf: (usage, at) => {
      const { serviceTier, hostedCalls } = usage
      const { read, written, forAnHour } = inputParts(usage)
      // The library takes many times longer than the sum that most calls need.
      if (flat && !serviceTier && !hostedCalls && !forAnHour) return flat.costOf(usage, at)
      const counts: GenAiPrices.Usage = {
        input_tokens: usage.inputTokens,
        cache_read_tokens: read,
        cache_write_tokens: written,
        cache_write_1h_tokens: forAnHour,
        output_tokens: usage.outputTokens
      }
      for (const [tool, count] of Object.entries(hostedCalls ?? {})) {
        const unit = unitOf(tool)
        if (unit) counts[unit] = (counts[unit] ?? 0) + count
      }
      const priceContext = serviceTier ? { service_tier: serviceTier } : undefined
      return (calcPrice(counts, model, { provider, priceContext, timestamp: new Date(at) }) ?? found).total_price
    }
  }
}

/** Throws on a price that is not one. */
export const makePriceList = (overrides: Readonly<Record<string, Price>> = {}): PriceList => {
  const checked = Schema.validateSync(Schema.Record({ key: Schema.String, value: Price }))(overrides, {
    onExcessProperty: "error"
  })
  const own = new Map(Object.entries(checked).map(([model, price]) => [model, flatListing(price)]))
  const remembered = new Map<string, Listing>()
  let bundled: typeof GenAiPrices | undefined

  const lookUp: PriceList["lookUp"] = ({ model, vendor }) => {
    if (model === undefined) return unlisted
    const key = vendor === undefined ? model : `${vendor}\n${model}`
    const known = own.get(model) ?? remembered.get(key)
    if (known || bundled === undefined) return known
    const listing = bundledListing(bundled, model, vendor)
    if (remembered.size < MAX_REMEMBERED_MODELS) remembered.set(key, listing)
    return listing
  }
  // It is large, so it loads only once a model has been named. Its updater, which uses the network, stays off.
  const load = Effect.promise(async () => {
    bundled = await import("@pydantic/genai-prices")
  })
  const listingOf: PriceList["listingOf"] = (model) => {
    const listing = lookUp(model)
    return listing ? Effect.succeed(listing) : Effect.flatMap(load, () => listingOf(model))
  }
  return { lookUp, load, listingOf }
}
