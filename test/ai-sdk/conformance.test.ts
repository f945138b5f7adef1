import { createAnthropic } from "@ai-sdk/anthropic"
import { createOpenAI } from "@ai-sdk/openai"
import { AiSdkProvider } from "effect-harness/ai-sdk"
import { Conformance } from "effect-harness/testing"
import { describe, it } from "vitest"

const at = (url: string) => ({ baseURL: `${url}/v1`, apiKey: "dummy" })

const subjects: Record<string, (url: string) => AiSdkProvider.LanguageModel> = {
  "@ai-sdk/anthropic": (url) => createAnthropic(at(url))("claude-haiku-4-5"),
  "@ai-sdk/openai": (url) => createOpenAI(at(url)).responses("gpt-5-mini")
}

for (const [name, model] of Object.entries(subjects)) {
  const checks = await Conformance.checks({
    provider: ({ url }) =>
      AiSdkProvider.layer(model(url), { retry: false, providerOptions: { openai: { store: false } } })
  })
  describe(name, () => {
    // That provider sends a call back without its item id, and the kit's server then refuses the reasoning before it.
    const excused = name === "@ai-sdk/openai" ? "capability: reasoning" : undefined
    for (const check of checks) if (check.name !== excused) it(check.name, check.run)
  })
}
