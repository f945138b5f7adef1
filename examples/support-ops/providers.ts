import * as Config from "effect/Config"
import * as ConfigError from "effect/ConfigError"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import type { Provider } from "effect-harness"
import { FakeProvider } from "effect-harness/testing"
import { script } from "./script.js"

type ProviderLayer = Layer.Layer<Provider.Provider, ConfigError.ConfigError>

const modelId = Config.nonEmptyString("SUPPORT_OPS_MODEL")

/** The SDKs are optional, so each is loaded only when its provider is used. */
const live = <Module, Settings>(
  sdk: string,
  load: () => Promise<Module>,
  config: Config.Config<Settings>,
  layer: (module: Module, settings: Settings) => ProviderLayer
): ProviderLayer =>
  Layer.unwrapEffect(
    Effect.gen(function* () {
      const settings = yield* config
      const missing = (error: unknown) =>
        ConfigError.Unsupported([], `This provider needs "npm install ${sdk}". ${error}`)
      return layer(yield* Effect.tryPromise({ try: load, catch: missing }), settings)
    })
  )

const openai = () => import("effect-harness/openai")
const anthropic = () => import("effect-harness/anthropic")
const gpt = Config.withDefault(modelId, "gpt-6-luna")
const claude = Config.withDefault(modelId, "claude-haiku-5-5")
const vendor = Config.withDefault(Config.nonEmptyString("SUPPORT_OPS_VENDOR"), undefined)

/** The first is the default, and the only one that needs no key and no network. */
export const providers = {
  scripted: FakeProvider.layer(script),
  openai: live("openai", openai, gpt, ({ OpenAiProvider }, id) =>
    OpenAiProvider.layerConfig({ api: "responses", model: { id } })
  ),
  anthropic: live("@anthropic-ai/sdk", anthropic, claude, ({ AnthropicProvider }, id) =>
    AnthropicProvider.layerConfig({ model: { id } })
  ),
  // It has settings of its own, so that an OpenAI key in the environment never goes to another host.
  "openai-compatible": live("openai", openai, Config.all([modelId, vendor]), ({ OpenAiProvider }, [id, vendor]) =>
    OpenAiProvider.layerConfig({
      model: { id },
      vendor,
      baseUrl: Config.string("SUPPORT_OPS_BASE_URL"),
      apiKey: Config.withDefault(Config.redacted("SUPPORT_OPS_API_KEY"), Redacted.make("none"))
    })
  )
} satisfies Record<string, ProviderLayer>
