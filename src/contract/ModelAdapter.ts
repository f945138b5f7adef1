import type { Capability } from "./Capability.js"
import type { JsonObject } from "./Json.js"
import type { Delta, Message } from "./Message.js"
import type { DeferredOutcome, ModelCandidate } from "./ModelCandidate.js"
import type { ToolResult, ToolSpec } from "./Tool.js"

export interface ModelSettings {
  readonly id?: string | undefined
  readonly controls?:
    | { readonly maxOutputTokens?: number | undefined; readonly temperature?: number | undefined }
    | undefined
  /** Extra request fields, to spread into the request. An output cap here counts as `controls.maxOutputTokens`. */
  readonly config?: JsonObject | undefined
}

export interface ModelCall {
  readonly model?: ModelSettings | undefined
  /**
   * The system message, then the conversation. Every call has its result, and another provider's native state is
   * already removed. A message is the same object from one step to the next, so its translation can be cached.
   */
  readonly prompt: ReadonlyArray<Message>
  readonly tools: ReadonlyArray<ToolSpec>
  /** Stands for the session, and differs between tenants and actors. */
  readonly sessionId?: string | undefined
  /** JSON Schema with an object at the root. */
  readonly outputSchema?: JsonObject | undefined
  /** Set when the server has just refused the prompt's reasoning as another conversation's. Send none of it. */
  readonly dropReasoning?: boolean | undefined
}

export interface ModelContext {
  readonly signal: AbortSignal
  /** Takes text and reasoning as they arrive. */
  readonly onDeltas?: ((deltas: ReadonlyArray<Delta>) => void) | undefined
}

/** What an adapter says about itself. It becomes the provider's manifest. */
export interface ModelProfile {
  readonly provider: string
  readonly adapterVersion: string
  readonly capabilities: ReadonlyArray<Capability>
  readonly extensions: Readonly<Record<string, number>>
  /** The cap that the adapter sends when a call names none. It may depend on the model's id. */
  readonly defaultMaxOutputTokens?: number | ((model: string | undefined) => number) | undefined
  /** The smallest cap that its server takes. */
  readonly minOutputTokens?: number | undefined
  /** Who bills for its calls, such as "groq". Without one, a model has its maker's price. */
  readonly vendor?: string | undefined
  /** The vendor's own tools that it offers the model, by their type without its date, such as "web_search". */
  readonly hostedTools?: ReadonlyArray<string> | undefined
  /** Whether a failed call may have acted, as through an MCP server. If absent, `hostedTools` decides. */
  readonly leavesTraces?: boolean | undefined
  /** Set where a call's output cap cannot be sent. Budgets that rest on one are then refused. */
  readonly ignoresOutputCap?: boolean | undefined
}

/** One model call. It rejects with a `ModelError`; anything else that it throws is turned into one. */
export interface ModelAdapter {
  (call: ModelCall, context: ModelContext): Promise<ModelCandidate | string | DeferredOutcome>
  readonly profile?: ModelProfile | undefined
}

/**
 * The result of a hosted call that may run now: the server runs it on reading this. It is known by identity, so a
 * recorded result, which may already have run, is never taken for it.
 */
export const approved: ToolResult = { status: "completed", output: "Approved" }
