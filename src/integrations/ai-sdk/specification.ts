// The part of the AI SDK's language model specification, v3 and v4, that is used here. It needs no package.
import * as Extension from "../../contract/Extension.js"
import { JsonObject } from "../../contract/Json.js"

export type SupportedUrls = Readonly<Record<string, ReadonlyArray<RegExp>>>

/** A model from an AI SDK provider, such as `google("gemini-3-pro-preview")`. */
export interface LanguageModel {
  readonly specificationVersion: "v3" | "v4"
  readonly provider: string
  readonly modelId: string
  readonly supportedUrls?: SupportedUrls | PromiseLike<SupportedUrls> | undefined
  doStream(options: object): PromiseLike<{
    readonly stream: ReadableStream<{ readonly type: string }>
    readonly response?: { readonly headers?: Readonly<Record<string, string>> | undefined } | undefined
  }>
}

type Unified = "stop" | "length" | "content-filter" | "tool-calls" | "error" | "interrupted" | "other"

export interface Finish {
  readonly type: "finish"
  /** Before v3 it was the bare word, which a model ported from there may still give. */
  readonly finishReason: Unified | { readonly unified: Unified; readonly raw?: string | undefined }
  readonly usage?: {
    readonly inputTokens?: { readonly total?: number; readonly cacheRead?: number; readonly cacheWrite?: number }
    readonly outputTokens?: { readonly total?: number; readonly reasoning?: number }
    readonly raw?: JsonObject
  }
  readonly providerMetadata?: JsonObject
}

export type StreamPart = { readonly providerMetadata?: JsonObject; readonly providerExecuted?: boolean } & (
  | { readonly type: `${"text" | "reasoning"}-${"start" | "end"}`; readonly id: string }
  | { readonly type: `${"text" | "reasoning" | "tool-input"}-delta`; readonly id: string; readonly delta: string }
  | { readonly type: "tool-input-start"; readonly id: string; readonly toolName: string }
  | { readonly type: "tool-call"; readonly toolCallId: string; readonly toolName: string; readonly input: string }
  | { readonly type: "custom"; readonly kind: string }
  | { readonly type: "response-metadata"; readonly modelId?: string }
  | { readonly type: "error"; readonly error: unknown }
  | Finish
)

/** The `providerMetadata` of a part, by provider. It goes back as the `providerOptions` of the same part. */
export const Metadata: Extension.Definition<JsonObject> = Extension.define({
  schema: "ai-sdk.metadata",
  version: 1,
  data: JsonObject
})

/** A provider's own kind of content, as it goes back in a prompt. */
export const Custom: Extension.Definition<JsonObject> = Extension.define({
  schema: "ai-sdk.custom",
  version: 1,
  data: JsonObject
})
