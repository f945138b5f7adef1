import { Provider } from "effect-harness"
import { AnthropicProvider } from "effect-harness/anthropic"
import type { WireAdapter } from "effect-harness/model/adapters"
import { OpenAiProvider } from "effect-harness/openai"
import { Conformance, FakeProvider } from "effect-harness/testing"
import { describe, it } from "vitest"
import { anthropicAt, formatNames, formats, openAiAt } from "../model/formats.js"

const model = { id: "test-model" }

// Given the SDK's parsed results, an adapter either streams or does not, and each way rules out one capability.
const without = (capability: string, adapter: WireAdapter) =>
  Provider.layerModel(adapter, { capabilities: adapter.profile.capabilities.filter((name) => name !== capability) })

const subjects: Record<string, Conformance.Options> = {
  fake: { scripted: FakeProvider.layer },
  "Chat Completions": { provider: ({ url }) => OpenAiProvider.layer(openAiAt(url), { model }) },
  Responses: { provider: ({ url }) => OpenAiProvider.layer(openAiAt(url), { model, api: "responses", store: false }) },
  "Responses, with the history on the server": {
    provider: ({ url }) =>
      OpenAiProvider.layer(openAiAt(url), { model, api: "responses", serverSession: "previous_response_id" })
  },
  Anthropic: { provider: ({ url }) => AnthropicProvider.layer(anthropicAt(url), { model }) }
}
for (const format of formatNames) {
  subjects[`${format} from SDK objects`] = { provider: ({ url }) => without("streaming", formats[format](url)) }
  subjects[`${format} from an SDK stream`] = {
    provider: ({ url }) => without("deferred_calls", formats[format](url, true))
  }
}

for (const [name, subject] of Object.entries(subjects)) {
  const checks = await Conformance.checks(subject)
  describe(name, () => {
    for (const check of checks) it(check.name, check.run)
  })
}
