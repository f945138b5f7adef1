import type { DataOf } from "../../contract/AgentEvent.js"
import type { OutputPart } from "../../contract/Message.js"
import type { TokenUsage } from "../../contract/Usage.js"
import type { State } from "../../lifecycle/State.js"

export type Attributes = Readonly<Record<string, unknown>>

/** Where OpenTelemetry's name for a vendor, or for the maker behind a provider that names none, is not ours. */
const conventionalNames: ReadonlyMap<string, string> = new Map([
  ["chat-completions", "openai"],
  ["responses", "openai"],
  ["openai-agents", "openai"],
  ["claude-agent", "anthropic"],
  ["azure", "azure.ai.openai"],
  ["aws", "aws.bedrock"],
  ["bedrock", "aws.bedrock"],
  ["gemini", "gcp.gemini"],
  ["google", "gcp.vertex_ai"],
  ["vertex", "gcp.vertex_ai"],
  ["mistral", "mistral_ai"],
  ["xai", "x_ai"]
])

/** A manifest's name is the format, and after a colon any vendor. It governs migration, so it is mapped only here. */
export const providerLabels = (provider: string): Readonly<Record<string, string>> => {
  const name = provider.slice(provider.indexOf(":") + 1)
  return { "gen_ai.provider.name": conventionalNames.get(name) ?? name, "effect_harness.provider": provider }
}

export const runAttributes = ({ started: { request, parent } }: State): Attributes => ({
  "gen_ai.conversation.id": request.sessionId,
  "effect_harness.tenant.id": request.tenantId,
  "effect_harness.run.id": request.runId,
  "effect_harness.run.parent_id": parent?.runId
})

export const usageAttributes = (usage: TokenUsage): Attributes => ({
  "gen_ai.usage.input_tokens": usage.inputTokens,
  "gen_ai.usage.output_tokens": usage.outputTokens,
  "gen_ai.usage.cache_read.input_tokens": usage.cachedInputTokens || undefined,
  "gen_ai.usage.cache_creation.input_tokens": usage.cacheWriteTokens || undefined,
  "gen_ai.usage.reasoning.output_tokens": usage.reasoningTokens || undefined
})

export const requestContent = ({ started: { instructions, request } }: State): Attributes => ({
  "gen_ai.system_instructions": JSON.stringify([{ type: "text", content: instructions }]),
  "gen_ai.input.messages": JSON.stringify([{ role: "user", parts: [{ type: "text", content: request.task }] }])
})

const partsOf = (part: OutputPart): Array<object> => {
  if (part.type === "native") return []
  if (part.type === "tool-call") return [{ type: "tool_call", id: part.id, name: part.name, arguments: part.input }]
  return [{ type: part.type === "reasoning" ? "reasoning" : "text", content: part.text }]
}

export const responseContent = ({ output, finishReason }: DataOf<"model.completed">): Attributes => ({
  "gen_ai.output.messages": JSON.stringify([
    { role: "assistant", parts: output.flatMap(partsOf), finish_reason: finishReason }
  ])
})
