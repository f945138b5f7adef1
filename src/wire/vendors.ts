import { type Media, noMedia } from "./resultContent.js"

/** What a server needs in a request. Answers are read the same way whoever sends them. */
export interface VendorRules {
  /** The domain under which the vendor serves its API. */
  readonly host?: string
  /** A server ignores the name that it does not know, and with it the budget's cap. */
  readonly maxTokensField: "max_completion_tokens" | "max_tokens"
  /** The call ids that it takes back. Any other is rewritten, on call and result alike. */
  readonly idPattern: RegExp
  /** When `response_format` may carry a schema. At other times the schema goes in the instructions. */
  readonly outputSchema: "always" | "without-tools" | "never"
  /** Whether the server takes `stream_options`. */
  readonly streamOptions: boolean
  /** What it is sent of the attachments in a tool's result. */
  readonly media: Media
  /** Whether every assistant message with calls needs `reasoning_content`. */
  readonly needsReasoningContent?: boolean
  /** The thought signature to send with a call that another model made. */
  readonly foreignCallSignature?: string
}

const compatible: VendorRules = {
  maxTokensField: "max_tokens",
  idPattern: /^[\w.:-]{1,40}$/,
  outputSchema: "always",
  streamOptions: true,
  media: { images: true, pdfs: "never" }
}

const withPdfs: Media = { images: true, pdfs: "as-data" }

const openai: VendorRules = { ...compatible, maxTokensField: "max_completion_tokens", media: withPdfs }

const vendors = new Map<string, VendorRules>([
  ["openai", openai],
  ["azure", { ...openai, host: "openai.azure.com" }],
  ["anthropic", { ...compatible, host: "api.anthropic.com", idPattern: /^[\w-]{1,40}$/, outputSchema: "never" }],
  ["cerebras", { ...compatible, host: "api.cerebras.ai", media: noMedia }],
  [
    "deepseek",
    { ...compatible, host: "api.deepseek.com", outputSchema: "never", needsReasoningContent: true, media: noMedia }
  ],
  [
    "gemini",
    {
      ...compatible,
      host: "generativelanguage.googleapis.com",
      outputSchema: "without-tools",
      foreignCallSignature: "skip_thought_signature_validator"
    }
  ],
  ["groq", { ...openai, host: "api.groq.com", media: compatible.media, outputSchema: "without-tools" }],
  ["llamacpp", { ...compatible, outputSchema: "without-tools" }],
  ["mistral", { ...compatible, host: "api.mistral.ai", idPattern: /^[A-Za-z0-9]{9}$/, streamOptions: false }],
  ["ollama", { ...compatible, outputSchema: "without-tools" }],
  ["openrouter", { ...compatible, host: "openrouter.ai", media: withPdfs }],
  ["vllm", { ...compatible, outputSchema: "without-tools" }],
  ["xai", { ...openai, host: "api.x.ai", media: compatible.media }]
])

/** OpenAI's rules when no vendor is named, and the most widely understood ones for a name that is not listed. */
export const vendorRules = (vendor: string | undefined): VendorRules => vendors.get(vendor ?? "openai") ?? compatible

/** A server is taken for OpenAI's when no vendor is named. */
export const isOpenAi = (vendor: string | undefined): boolean =>
  vendor === undefined || vendor === "openai" || vendor === "azure"

/** Models that are known to read no images, on servers that also have some that do. */
const TEXT_ONLY = /gpt-oss|gpt-3\.5|o[13]-mini|deepseek-(?:r1|v3|chat|reasoner)|qwq|llama-?3\.[13]|codestral/i

/** What is sent of the attachments in a tool's result. The option of that name overrides what is known. */
export const resultMedia = (media: Media, model: string | undefined, resultAttachments: boolean | undefined): Media =>
  (resultAttachments ?? !TEXT_ONLY.test(model ?? ""))
    ? { ...media, images: resultAttachments ?? media.images }
    : noMedia

export const vendorAt = (baseUrl: string): string | undefined => {
  const { hostname } = new URL(baseUrl)
  return [...vendors].find(([, { host }]) => host !== undefined && `.${hostname}`.endsWith(`.${host}`))?.[0]
}
