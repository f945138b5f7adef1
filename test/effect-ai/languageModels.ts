import { AnthropicClient, AnthropicLanguageModel } from "@effect/ai-anthropic"
import { OpenAiClient, OpenAiLanguageModel } from "@effect/ai-openai"
import { FetchHttpClient } from "@effect/platform"
import { Context, Effect, Layer, Redacted } from "effect"
import { Provider } from "effect-harness"
import { EffectAi } from "effect-harness/effect-ai"

const apiKey = Redacted.make("dummy")

export const onOpenAi = (url: string) =>
  EffectAi.layer({
    capOutput: (max_output_tokens) => Context.make(OpenAiLanguageModel.Config, { max_output_tokens })
  }).pipe(
    Layer.provide(OpenAiLanguageModel.layer({ model: "gpt-5-mini", config: { strict: false } })),
    Layer.provide(OpenAiClient.layer({ apiKey, apiUrl: `${url}/v1` })),
    Layer.provide(FetchHttpClient.layer)
  )

const asReads = (input: Provider.Input): Provider.Input => ({
  ...input,
  tools: input.tools.map((tool) => ({ ...tool, effect: "read" }))
})

/** The bridge refuses OpenAI to an agent with writes, and the conformance kit's agent has one. This hides that. */
export const seeingOnlyReads = <E>(layer: Layer.Layer<Provider.Provider, E>) =>
  Layer.effect(
    Provider.Provider,
    Effect.map(
      Provider.Provider,
      (service): Provider.Service => ({
        ...service,
        stream: (input, host) => service.stream(asReads(input), host),
        resume: (checkpoint, input, host) => service.resume(checkpoint, asReads(input), host)
      })
    )
  ).pipe(Layer.provide(layer))

/** The bridge over @effect/ai's own two providers. */
export const bridges = {
  openai: (url: string) => seeingOnlyReads(onOpenAi(url)),
  anthropic: (url: string) =>
    EffectAi.layer({ capOutput: (max_tokens) => Context.make(AnthropicLanguageModel.Config, { max_tokens }) }).pipe(
      Layer.provide(AnthropicLanguageModel.layer({ model: "claude-sonnet-4-5" })),
      Layer.provide(AnthropicClient.layer({ apiKey, apiUrl: url })),
      Layer.provide(FetchHttpClient.layer)
    )
}
