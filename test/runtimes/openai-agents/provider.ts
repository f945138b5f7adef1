import { OpenAIProvider, setDefaultModelProvider, setTraceProcessors } from "@openai/agents"
import { OpenAiAgentsProvider } from "effect-harness/openai-agents"
import OpenAI from "openai"

// Importing the SDK registers an exporter that posts traces to OpenAI.
setTraceProcessors([])

// Guardrails call `run`, which keeps the first default provider that it sees.
let latest: OpenAIProvider
setDefaultModelProvider({ getModel: (name) => latest.getModel(name) })

export const clientFor = (url: string) => new OpenAI({ baseURL: `${url}/v1`, apiKey: "dummy", maxRetries: 0 })

export const providerFor = (url: string, options: OpenAiAgentsProvider.Options = {}, useResponses = true) => {
  const modelProvider = new OpenAIProvider({ openAIClient: clientFor(url), useResponses })
  latest = modelProvider
  const runConfig = { model: "gpt-5-mini", modelProvider, ...options.runConfig }
  return OpenAiAgentsProvider.layer({ ...options, runConfig })
}
