import { AnthropicClient, AnthropicLanguageModel } from "@effect/ai-anthropic"
import { OpenAiClient, OpenAiLanguageModel } from "@effect/ai-openai"
import { FetchHttpClient } from "@effect/platform"
import { Context, Layer, Redacted } from "effect"
import { EffectAi } from "effect-harness/effect-ai"

const apiKey = Redacted.make("dummy")

/** The bridge over @effect/ai's own two providers. */
export const bridges = {
  openai: (url: string) =>
    EffectAi.layer({
      capOutput: (max_output_tokens) => Context.make(OpenAiLanguageModel.Config, { max_output_tokens })
    }).pipe(
      Layer.provide(OpenAiLanguageModel.layer({ model: "gpt-5-mini", config: { strict: false } })),
      Layer.provide(OpenAiClient.layer({ apiKey, apiUrl: `${url}/v1` })),
      Layer.provide(FetchHttpClient.layer)
    ),
  anthropic: (url: string) =>
    EffectAi.layer({ capOutput: (max_tokens) => Context.make(AnthropicLanguageModel.Config, { max_tokens }) }).pipe(
      Layer.provide(AnthropicLanguageModel.layer({ model: "claude-sonnet-4-5" })),
      Layer.provide(AnthropicClient.layer({ apiKey, apiUrl: url })),
      Layer.provide(FetchHttpClient.layer)
    )
}
