import * as Schema from "effect/Schema"
import { Count } from "./Identity.js"
import { Json } from "./Json.js"
import { Extensions, FinishReason, OutputPart, ProposedCall } from "./Message.js"
import { ModelFailure, ProviderFailure } from "./ModelError.js"
import { ToolResult } from "./Tool.js"
import { ReportedUsage } from "./Usage.js"

const event = <Kind extends string, Fields extends Schema.Struct.Fields>(kind: Kind, data: Fields) =>
  Schema.Struct({
    runId: Schema.String,
    sequence: Count,
    kind: Schema.Literal(kind),
    data: Schema.Struct(data),
    extensions: Extensions
  })

export const ModelRequest = Schema.Struct({
  /** The model's id, for its price. */
  model: Schema.optional(Schema.String),
  /** Who will answer, where that is not the manifest's provider: a fallback, say. */
  origin: Schema.optional(Schema.String),
  /** Who bills for it, such as "groq". Without one, the model has its maker's price. */
  vendor: Schema.optional(Schema.String),
  /** The tier asked for, such as "priority". */
  serviceTier: Schema.optional(Schema.String),
  /** The vendor's own tools that the call may use, named as in `Billing.hostedCalls`. */
  hostedTools: Schema.optional(Schema.Array(Schema.String)),
  /** The cap that the provider would send. The permit may lower it. */
  maxOutputTokens: Schema.optional(Schema.Int.pipe(Schema.positive())),
  /** The smallest cap that the server takes. With less than that left, the call is not made. */
  minOutputTokens: Schema.optional(Schema.Int.pipe(Schema.positive())),
  /** A call by a subagent or guardrail. It is charged, but is no part of the transcript. */
  nested: Schema.optional(Schema.Boolean)
})
export type ModelRequest = typeof ModelRequest.Type

/** What a provider may say. Decisions and results are the harness's own, and cannot be expressed here. */
export const ProviderEvent = Schema.Union(
  event("model.requested", ModelRequest.fields),
  event("model.completed", {
    step: Count,
    output: Schema.Array(OutputPart),
    finishReason: FinishReason,
    usage: Schema.optional(ReportedUsage),
    model: Schema.optional(Schema.String)
  }),
  event("model.failed", { step: Count, error: ModelFailure }),
  event("model.deferred", { step: Count, reference: Schema.optional(Json) }),
  event("tools.proposed", {
    calls: Schema.Array(ProposedCall),
    /** Calls by a subagent. They are gated like any other, but are no part of the transcript. */
    nested: Schema.optional(Schema.Boolean)
  }),
  /** The result of a native call that was granted. `id` is the provider's own. */
  event("tool.reported", { id: Schema.String, result: ToolResult }),
  /** Carries extensions and nothing else. */
  event("note", {}),
  event("run.suspended", { reference: Schema.optional(Json) }),
  event("run.completed", { output: Json, reference: Schema.optional(Json) }),
  event("run.failed", { error: Schema.Union(ModelFailure, ProviderFailure) })
)
export type ProviderEvent = typeof ProviderEvent.Type

/** A provider event before it is numbered. */
export type ProviderDraft<Kind extends ProviderEvent["kind"] = ProviderEvent["kind"]> = {
  [K in Kind]: Omit<Extract<ProviderEvent, { readonly kind: K }>, "runId" | "sequence">
}[Kind]
