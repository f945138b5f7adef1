/** What a server needs in a request. Answers are read the same way whoever sends them. */
export interface VendorRules {
  /** The domain under which the vendor serves its API. */
  readonly host?: string
  readonly maxTokensField: "max_completion_tokens" | "max_tokens"
  readonly idPattern: RegExp
  /** When `response_format` may carry a schema. At other times the schema goes in the instructions. */
  readonly outputSchema: "always" | "without-tools" | "never"
  /** Whether the server takes `stream_options`. */
  readonly streamOptions: boolean
  /** Whether every assistant message with calls needs `reasoning_content`. */
  readonly needsReasoningContent?: boolean
  /** The thought signature to send with a call that another model made. */
  readonly foreignCallSignature?: string
}

const compatible: VendorRules = {
  maxTokensField: "max_tokens",
  idPattern: /^[\w.:-]{1,40}$/,
  outputSchema: "always",
  streamOptions: true
}

const openai: VendorRules = { ...compatible, maxTokensField: "max_completion_tokens" }

const vendors = new Map<string, VendorRules>([
  ["openai", openai],
  ["azure", { ...openai, host: "openai.azure.com" }],
  ["anthropic", { ...compatible, host: "api.anthropic.com", idPattern: /^[\w-]{1,40}$/, outputSchema: "never" }],
  ["deepseek", { ...compatible, host: "api.deepseek.com", outputSchema: "never", needsReasoningContent: true }],
  [
    "gemini",
    {
      ...compatible,
      host: "generativelanguage.googleapis.com",
      outputSchema: "without-tools",
      foreignCallSignature: "skip_thought_signature_validator"
    }
  ],
  ["groq", { ...openai, host: "api.groq.com", outputSchema: "without-tools" }],
  ["llamacpp", { ...compatible, outputSchema: "without-tools" }],
  ["mistral", { ...compatible, host: "api.mistral.ai", idPattern: /^[A-Za-z0-9]{9}$/, streamOptions: false }],
  ["ollama", { ...compatible, outputSchema: "without-tools" }],
  ["openrouter", { ...compatible, host: "openrouter.ai" }],
  ["vllm", { ...compatible, outputSchema: "without-tools" }],
  ["xai", { ...openai, host: "api.x.ai" }]
])

/** OpenAI's rules when no vendor is named, and the most widely understood ones for a name that is not listed. */
export const vendorRules = (vendor: string | undefined): VendorRules => vendors.get(vendor ?? "openai") ?? compatible

export const vendorAt = (baseUrl: string): string | undefined => {
  const { hostname } = new URL(baseUrl)
  return [...vendors].find(([, { host }]) => host !== undefined && `.${hostname}`.endsWith(`.${host}`))?.[0]
}
