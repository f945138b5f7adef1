import * as Schema from "effect/Schema"
import { type Definition, define } from "../../contract/Extension.js"
import { Json, JsonObject } from "../../contract/Json.js"

const first = <A, I>(name: string, data: Schema.Schema<A, I>): Definition<A> =>
  define({ schema: `openai-agents.${name}`, version: 1, data })

const Trace = Schema.Struct({ traceId: Schema.String, groupId: Schema.optional(Schema.String) })
export type Trace = typeof Trace.Type

/** On a note at each start and resume, and on the outcome. Absent when tracing is off. */
export const trace: Definition<Trace> = first("trace", Trace)

const Response = Schema.Struct({
  agent: Schema.String,
  responseId: Schema.optional(Schema.String),
  requestId: Schema.optional(Schema.String)
})
export type Response = typeof Response.Type

/** On `model.completed`: the native agent that made the call, and the server's ids for it. */
export const response: Definition<Response> = first("response", Response)

const Handoff = Schema.Struct({ from: Schema.String, to: Schema.String })
export type Handoff = typeof Handoff.Type

/** On a note, once the handoff has happened. */
export const handoff: Definition<Handoff> = first("handoff", Handoff)

const Subagent = Schema.Struct({
  agent: Schema.String,
  parent: Schema.String,
  status: Schema.Literal("started", "completed", "failed")
})
export type Subagent = typeof Subagent.Type

/** On a note, when a run inside a tool or a guardrail starts and when it ends. */
export const subagent: Definition<Subagent> = first("subagent", Subagent)

const Guardrail = Schema.Struct({
  name: Schema.String,
  stage: Schema.Literal("input", "output", "tool_input", "tool_output"),
  /** The guardrail's own `outputInfo`. */
  info: Json
})
export type Guardrail = typeof Guardrail.Type

/** On a note when a guardrail trips or rejects, and on the error when that fails the run. */
export const guardrail: Definition<Guardrail> = first("guardrail", Guardrail)

/** On a part of a response: what the SDK's item holds besides. A hosted tool's call is a `native` part with all of it. */
export const item: Definition<JsonObject> = first("item", JsonObject)

const Withheld = Schema.Struct({ reason: Schema.String })
export type Withheld = typeof Withheld.Type

/** On a call that was never proposed: its agent lacks the tool, or a native tool's schema refuses the input. */
export const withheld: Definition<Withheld> = first("withheld", Withheld)
