import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { RetryRequest } from "../../contract/Commands.js"
import type { StartError as HarnessStartError, ResumeError, RunNotFound } from "../../contract/errors.js"
import type { RunKey } from "../../contract/Identity.js"
import type { SelectError } from "../Catalogue.js"
import type { DispatcherUnavailable, TenantBusy } from "../errors.js"
import type { MigrateRequest, StartRequest } from "./steps.js"

export type StartError = HarnessStartError | SelectError | TenantBusy | DispatcherUnavailable
export type RetryError = StartError | RunNotFound
export type MigrateError = ResumeError | SelectError

/** Makes runs execute, apart from whoever asked. */
export interface Service {
  /**
   * Returns once the start is durable. The run goes on, or waits its turn. The same request again succeeds, and starts
   * nothing.
   */
  readonly start: (request: StartRequest) => Effect.Effect<void, StartError>
  /** Starts the successor of a run that failed or was limited, as `start` would, and gives its id. */
  readonly retry: (request: RetryRequest) => Effect.Effect<{ readonly runId: string }, RetryError>
  /** Moves a run that has no owner to a provider, and wakes it. Returns once the move is durable. */
  readonly migrate: (request: MigrateRequest) => Effect.Effect<void, MigrateError>
  /** Says that a run may be able to go on, as after a decision. It returns at once. The sweep makes up for a lost one. */
  readonly wake: (key: RunKey) => Effect.Effect<void>
}

export class Dispatcher extends Context.Tag("effect-harness/Dispatcher")<Dispatcher, Service>() {}
