import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { TokenUsage } from "../contract/Usage.js"

const Rate = Schema.Finite.pipe(Schema.nonNegative())

/** US dollars for a million tokens. Cache reads and writes cost as much as other input, unless given. */
export const Price = Schema.Struct({
  input: Rate,
  output: Rate,
  cachedInput: Schema.optional(Rate),
  cacheWrite: Schema.optional(Rate)
})
export type Price = typeof Price.Type

/** What one call costs, in US dollars. */
export type Tariff = (usage: TokenUsage, at: number) => number

export type PriceList = (model: string | undefined) => Effect.Effect<Tariff | undefined>

export const noTokens: TokenUsage = {
  inputTokens: 0,
  cachedInputTokens: 0,
  cacheWriteTokens: 0,
  outputTokens: 0,
  reasoningTokens: 0
}

/** Servers sometimes report parts that add up to more than the whole. */
const inputParts = ({ inputTokens, cachedInputTokens, cacheWriteTokens }: TokenUsage) => {
  const read = Math.min(cachedInputTokens, inputTokens)
  const written = Math.min(cacheWriteTokens, inputTokens - read)
  return { read, written, fresh: inputTokens - read - written }
}

const flatTariff =
  ({ input, output, cachedInput = input, cacheWrite = input }: Price): Tariff =>
  (usage) => {
    const { read, written, fresh } = inputParts(usage)
    return (fresh * input + read * cachedInput + written * cacheWrite + usage.outputTokens * output) / 1_000_000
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

const bundledTariff = async (model: string): Promise<Tariff | undefined> => {
  // It is large, so it loads only once a model has been named. Its updater, which uses the network, stays off.
  const { calcPrice } = await import("@pydantic/genai-prices")
  const found = calcPrice({ input_tokens: 1 }, model)
  if (!found) return undefined
  const { prices } = found.model
  if (isFlat(prices)) {
    const {
      input_mtok: input,
      output_mtok: output,
      cache_read_mtok: cachedInput,
      cache_write_mtok: cacheWrite
    } = prices
    return flatTariff({ input, output, cachedInput, cacheWrite })
  }
  const provider = { ...found.provider, models: [found.model] }
  return (usage, at) => {
    const { read, written } = inputParts(usage)
    const counts = {
      input_tokens: usage.inputTokens,
      cache_read_tokens: read,
      cache_write_tokens: written,
      output_tokens: usage.outputTokens
    }
    return (calcPrice(counts, model, { provider, timestamp: new Date(at) }) ?? found).total_price
  }
}

const MAX_REMEMBERED_MODELS = 1_000

/** Throws on a price that is not one. */
export const makePriceList = (overrides: Readonly<Record<string, Price>> = {}): PriceList => {
  const checked = Schema.validateSync(Schema.Record({ key: Schema.String, value: Price }))(overrides, {
    onExcessProperty: "error"
  })
  const tariffs = new Map<string | undefined, Tariff | undefined>([[undefined, undefined]])
  for (const [model, price] of Object.entries(checked)) tariffs.set(model, flatTariff(price))
  return (model) =>
    model === undefined || tariffs.has(model)
      ? Effect.succeed(tariffs.get(model))
      : Effect.promise(async () => {
          const tariff = await bundledTariff(model)
          if (tariffs.size < MAX_REMEMBERED_MODELS) tariffs.set(model, tariff)
          return tariff
        })
}

export const windowOf = (models: ReadonlyArray<string | { readonly model?: string | undefined }> = []) =>
  models.length === 0
    ? Effect.succeed(undefined)
    : Effect.promise(async () => {
        const { calcPrice } = await import("@pydantic/genai-prices")
        const [first] = models
        return calcPrice({ input_tokens: 1 }, (typeof first === "string" ? first : first?.model) ?? "")?.model
          .context_window
      })
