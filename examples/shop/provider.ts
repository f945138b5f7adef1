import { Config } from "effect"
import { Provider } from "effect-harness"
import { AnthropicProvider } from "effect-harness/anthropic"
import { OpenAiProvider } from "effect-harness/openai"
import { FakeProvider } from "effect-harness/testing"

const model = { id: Config.nonEmptyString("MODEL") }

/** `PROVIDER` chooses. The scripted one needs no key, and always refunds order 1042. */
export const ProviderLive = Provider.layerConfig(Config.withDefault(Config.string("PROVIDER"), "scripted"), {
  scripted: FakeProvider.layer([{ calls: [{ name: "refund", input: { orderId: "1042" } }] }, "That is dealt with."]),
  openai: OpenAiProvider.layerConfig({ model }),
  anthropic: AnthropicProvider.layerConfig({ model })
})
