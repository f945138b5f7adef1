import * as Schema from "effect/Schema"
import { Extensions } from "./Message.js"
import { ReportedUsage } from "./Usage.js"

export const ModelErrorReason = Schema.Literal(
  "auth",
  "rate_limit",
  "quota",
  "overloaded",
  "context_length",
  "invalid_request",
  "server",
  "network",
  "timeout",
  "truncated",
  "invalid_response",
  "length",
  "refusal",
  "content_filter",
  "unknown"
)
export type ModelErrorReason = typeof ModelErrorReason.Type

const modelErrorFields = {
  reason: ModelErrorReason,
  message: Schema.String,
  /** Whether the same call could succeed later. */
  retryable: Schema.Boolean,
  retryAfterMillis: Schema.optional(Schema.Number),
  requestId: Schema.optional(Schema.String),
  status: Schema.optional(Schema.Int),
  /** What the server had reported before the call failed. */
  usage: Schema.optional(ReportedUsage),
  extensions: Extensions
}

/** A model call that failed. */
export class ModelError extends Schema.TaggedError<ModelError>()("ModelError", {
  ...modelErrorFields,
  /** The exception behind it, without keys or headers. Events and outcomes never hold it. */
  cause: Schema.optional(Schema.Defect)
}) {}

/** A `ModelError` as plain data, the way events and outcomes hold it. */
export const ModelFailure = Schema.TaggedStruct("ModelError", {
  ...modelErrorFields,
  retryAfterMillis: Schema.optional(Schema.Finite)
})
export type ModelFailure = typeof ModelFailure.Type

export const toModelFailure = (error: ModelFailure): ModelFailure => ({
  _tag: "ModelError",
  reason: error.reason,
  message: error.message,
  retryable: error.retryable,
  // JSON has no NaN, which is what a date in a retry-after header easily becomes.
  retryAfterMillis: Number.isFinite(error.retryAfterMillis) ? error.retryAfterMillis : undefined,
  requestId: error.requestId,
  status: error.status,
  usage: error.usage,
  extensions: error.extensions
})

/** A runtime that failed for a reason other than a model call, such as a tripped guardrail. */
export class ProviderError extends Schema.TaggedError<ProviderError>()("ProviderError", {
  message: Schema.String,
  extensions: Extensions
}) {}

export const ProviderFailure = Schema.TaggedStruct("ProviderError", { message: Schema.String, extensions: Extensions })
export type ProviderFailure = typeof ProviderFailure.Type
