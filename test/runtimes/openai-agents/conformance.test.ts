import { Agent, hostedMcpTool, webSearchTool } from "@openai/agents"
import { Conformance } from "effect-harness/testing"
import { describe, it } from "vitest"
import { gatesNativeTools, handsOff, meteredSubagent } from "./capabilities.js"
import { providerFor } from "./support.js"

const remote = hostedMcpTool({ serverLabel: "hosted", serverUrl: "https://mcp.invalid" })
const capabilityChecks = { handoffs: handsOff, subagents: meteredSubagent, native_tool_gating: gatesNativeTools }

const subjects = {
  Responses: {
    provider: ({ url }) => providerFor(url, { agent: new Agent({ name: "Desk", tools: [remote] }) }),
    runs: /./
  },
  "Responses, unstreamed, with a hosted search": {
    provider: ({ url }) =>
      providerFor(url, {
        agent: new Agent({ name: "Desk", tools: [webSearchTool()] }),
        allowUngatedTools: true,
        stream: false
      }),
    runs: /./
  },
  // The SDK has neither hosted tools nor OpenAI's reasoning items on this API.
  "Chat Completions": { provider: ({ url }) => providerFor(url, {}, false), runs: /^(?!.*(hosted|reasoning))/ }
}

for (const [subject, { provider, runs }] of Object.entries(subjects)) {
  const checks = await Conformance.checks({ provider, capabilityChecks })
  describe(subject, () => {
    for (const { name, run } of checks.filter(({ name }) => runs.test(name))) it(name, run)
  })
}
