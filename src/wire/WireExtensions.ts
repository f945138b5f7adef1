import * as Schema from "effect/Schema"
import * as Extension from "../contract/Extension.js"
import { Json, JsonObject } from "../contract/Json.js"

const OptionalString = Schema.optional(Schema.String)

export interface ResponseInfo {
  readonly id?: string | undefined
  /** From the `x-request-id` or `request-id` header. */
  readonly requestId?: string | undefined
  /** From the `x-trace-id` or `traceparent` header. */
  readonly traceId?: string | undefined
  /** In the server's own words. */
  readonly stopReason?: string | undefined
  /** Messages: why the model refused. */
  readonly stopDetails?: JsonObject | undefined
  /** As the server sent it. */
  readonly usage?: JsonObject | undefined
  /** Responses: whether the server kept this response. */
  readonly stored?: boolean | undefined
  /** Responses: the conversation that it joined. */
  readonly conversationId?: string | undefined
  /** Messages: the container that ran its code. */
  readonly containerId?: string | undefined
  /** Messages: a hash of the instructions, tools and messages to which its thinking is bound. */
  readonly prefix?: string | undefined
  /** Messages: the server had refused the earlier thinking, so that is never sent again. */
  readonly thinkingDropped?: boolean | undefined
}

/** On a candidate: what the server said about the response as a whole. */
export const response: Extension.Definition<ResponseInfo> = Extension.define({
  schema: "wire.response",
  version: 1,
  data: Schema.Struct({
    id: OptionalString,
    requestId: OptionalString,
    traceId: OptionalString,
    stopReason: OptionalString,
    stopDetails: Schema.optional(JsonObject),
    usage: Schema.optional(JsonObject),
    stored: Schema.optional(Schema.Boolean),
    conversationId: OptionalString,
    containerId: OptionalString,
    prefix: OptionalString,
    thinkingDropped: Schema.optional(Schema.Boolean)
  })
})

/** On a candidate, with `keepStreamEvents`: the data of every event, in order. */
export const streamEvents: Extension.Definition<ReadonlyArray<JsonObject>> = Extension.define({
  schema: "wire.stream_events",
  version: 1,
  data: Schema.Array(JsonObject)
})

export interface ErrorInfo {
  readonly code?: string | undefined
  readonly type?: string | undefined
  /** Groq: the call that its model got wrong. */
  readonly failedGeneration?: string | undefined
}

/** On a `ModelError`: the server's own names for it. */
export const error: Extension.Definition<ErrorInfo> = Extension.define({
  schema: "wire.error",
  version: 1,
  data: Schema.Struct({ code: OptionalString, type: OptionalString, failedGeneration: OptionalString })
})

/** A block, item or citation in the provider's own shape. */
export interface NativeObject extends JsonObject {
  readonly type: string
}

const NativeObject = JsonObject.pipe(Schema.filter((value): value is NativeObject => typeof value.type === "string"))

/** On a native part or a hosted approval request: the whole block or item, such as a hosted call or its result. */
export const hosted: Extension.Definition<NativeObject> = Extension.define({
  schema: "wire.hosted",
  version: 1,
  data: NativeObject
})

/** On a text part: its citations or annotations. */
export const citations: Extension.Definition<ReadonlyArray<JsonObject>> = Extension.define({
  schema: "wire.citations",
  version: 1,
  data: Schema.Array(JsonObject)
})

/** On a part or candidate: fields that go back as they came, such as an item's `id` and `phase`. */
export const echo: Extension.Definition<JsonObject> = Extension.define({
  schema: "wire.echo",
  version: 1,
  data: JsonObject
})

export interface ChatReasoning {
  /** Whether the text came as `reasoning_content`, and so goes back in that field. */
  readonly inReasoningContent: boolean
  /** OpenRouter's `reasoning_details`, with their signatures. */
  readonly details?: ReadonlyArray<JsonObject> | undefined
}

/** On a reasoning part from Chat Completions. */
export const chatReasoning: Extension.Definition<ChatReasoning> = Extension.define({
  schema: "chat-completions.reasoning",
  version: 1,
  data: Schema.Struct({ inReasoningContent: Schema.Boolean, details: Schema.optional(Schema.Array(JsonObject)) })
})

export interface ResponsesReasoning {
  readonly id?: string | undefined
  readonly encryptedContent?: string | undefined
  readonly summary: ReadonlyArray<Json>
  readonly content?: ReadonlyArray<Json> | undefined
}

/** On a reasoning part from Responses. */
export const responsesReasoning: Extension.Definition<ResponsesReasoning> = Extension.define({
  schema: "responses.reasoning",
  version: 1,
  data: Schema.Struct({
    id: OptionalString,
    encryptedContent: OptionalString,
    summary: Schema.Array(Json),
    content: Schema.optional(Schema.Array(Json))
  })
})

export type AnthropicThinking = { readonly signature: string } | { readonly redacted: string }

/** On a reasoning part from Messages: the signature of its text, or the data of a redacted block. */
export const anthropicThinking: Extension.Definition<AnthropicThinking> = Extension.define({
  schema: "anthropic.thinking",
  version: 1,
  data: Schema.Union(Schema.Struct({ signature: Schema.String }), Schema.Struct({ redacted: Schema.String }))
})
