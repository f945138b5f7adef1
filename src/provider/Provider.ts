import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type * as Stream from "effect/Stream"
import type { CapabilityManifest } from "../contract/Capability.js"
import type { Checkpoint } from "../contract/Checkpoint.js"
import type { Json, JsonObject } from "../contract/Json.js"
import type { Delta, Message } from "../contract/Message.js"
import type { ModelError, ProviderError } from "../contract/ModelError.js"
import type { ModelRequest, ProviderEvent } from "../contract/ProviderEvent.js"
import type { RunRequest } from "../contract/RunRequest.js"
import type { ToolResult, ToolSpec } from "../contract/Tool.js"

export interface Input {
  readonly request: RunRequest
  readonly agent: string
  /** The agent's instructions, then the request's constraints. */
  readonly instructions: string
  readonly tools: ReadonlyArray<ToolSpec>
  /** JSON Schema with an object at the root. Absent when the output is plain text. */
  readonly outputSchema?: JsonObject | undefined
  /**
   * The session's earlier runs, then this run so far. It has no system message. After a pause it ends with the
   * assistant message whose calls are open: propose them again, and the finished ones give their recorded results.
   */
  readonly transcript: ReadonlyArray<Message>
  /** A larger response fails the run, so there is no use in reading one to its end. */
  readonly maxEventBytes?: number | undefined
  /** What to key a conversation on. Unlike the request's `sessionId`, it differs between tenants and actors. */
  readonly sessionKey?: string | undefined
  /** The `reference` with which this same provider last completed in this session or run. */
  readonly previousReference?: Json | undefined
}

/** The run must pause or stop. The provider emits `run.suspended` and ends. */
export interface Suspend {
  readonly _tag: "Suspend"
}

export interface Proceed {
  readonly _tag: "Proceed"
  /** Names this call in the `model.completed`, `model.failed` or `model.deferred` event that follows. */
  readonly step: number
  /** The cap to send, if any. */
  readonly maxOutputTokens: number | undefined
}

/** A native call may run. The provider runs it, then emits `tool.reported`. */
export interface Granted {
  readonly status: "granted"
}

export interface Results {
  readonly _tag: "Results"
  /** One for each proposed call, in the same order. */
  readonly results: ReadonlyArray<ToolResult | Granted>
}

/** Where a provider waits for the answer to a proposal, which it names by that event's sequence number. */
export interface Host {
  readonly modelPermit: (sequence: number) => Effect.Effect<Proceed | Suspend>
  readonly toolResults: (sequence: number) => Effect.Effect<Results | Suspend>
}

export type Events = Stream.Stream<ProviderEvent | Delta, ModelError | ProviderError>

/** A whole agent runtime. It proposes; the harness decides, executes and records. */
export interface Service {
  readonly manifest: CapabilityManifest
  /** Every model it expects to call, so that a cost cap can be refused up front when one has no price. */
  readonly models?: ReadonlyArray<string | ModelRequest> | undefined
  /** Set where a permit's output cap cannot be sent. Budgets that rest on one are then refused. */
  readonly ignoresOutputCap?: boolean | undefined
  /** The providers whose runs it takes up without `migrate: true`. The change is recorded all the same. */
  readonly succeeds?: ReadonlyArray<string> | undefined
  readonly stream: (input: Input, host: Host) => Events
  readonly resume: (checkpoint: Checkpoint, input: Input, host: Host) => Events
}

export class Provider extends Context.Tag("effect-harness/Provider")<Provider, Service>() {}
