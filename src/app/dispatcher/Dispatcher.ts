import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { StartError as HarnessStartError } from "../../contract/errors.js"
import type { RunKey } from "../../contract/Identity.js"
import type { SelectError } from "../Catalogue.js"
import type { DispatcherUnavailable, TenantBusy } from "../errors.js"
import type { StartRequest } from "./steps.js"

export type StartError = HarnessStartError | SelectError | TenantBusy | DispatcherUnavailable

/** Makes runs execute, apart from whoever asked. */
export interface Service {
  /** Returns once the start is durable, and the run goes on. The same request again succeeds, and starts nothing. */
  readonly start: (request: StartRequest) => Effect.Effect<void, StartError>
  /** Says that a run may be able to go on, as after a decision. It returns at once. The sweep makes up for a lost one. */
  readonly wake: (key: RunKey) => Effect.Effect<void>
}

export class Dispatcher extends Context.Tag("effect-harness/Dispatcher")<Dispatcher, Service>() {}
