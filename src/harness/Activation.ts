import type * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import type { Agent } from "../agent/Agent.js"
import type { Draft } from "../contract/AgentEvent.js"
import type { StopReason } from "../contract/Budget.js"
import type { Extension } from "../contract/Extension.js"
import type { Delta } from "../contract/Message.js"
import type { RunFailure } from "../contract/RunFailure.js"
import { isFinal } from "../lifecycle/State.js"
import type * as Provider from "../provider/Provider.js"
import type { Journal } from "./journal/Journal.js"
import type { OwnerError, Ownership } from "./Ownership.js"
import type { ResolvedLimits } from "./settings.js"
import type { Telemetry } from "./telemetry/Telemetry.js"

export type Ending = Draft<"run.paused" | "run.completed" | "run.failed" | "run.cancelled" | "run.limited">

/** Leaves the conversation with a provider, from any depth, with the event that ends this activation. */
export class Stop {
  readonly _tag = "Stop"
  constructor(readonly ending: Ending) {}
}

export const failed = (error: RunFailure, extensions?: ReadonlyArray<Extension>): Stop =>
  new Stop({ kind: "run.failed", data: { error }, extensions })

export const limited = (stopReason: StopReason): Stop => new Stop({ kind: "run.limited", data: { stopReason } })

export const overLimit = (limits: ResolvedLimits, limit: keyof ResolvedLimits, what: string): Stop =>
  failed({ _tag: "LimitExceeded", limit, message: `${what} (limits.${limit} is ${limits[limit]})` })

export type Halt = Stop | OwnerError

/** One stretch of a run in one process: from a start, resume or recovery to the next pause or the end. */
export interface Activation<R> {
  readonly agent: Agent<unknown, R>
  readonly provider: Provider.Service
  readonly journal: Journal
  readonly ownership: Ownership
  readonly telemetry: Telemetry
  readonly limits: ResolvedLimits
  readonly onDelta: ((delta: Delta) => void) | undefined
  /** The first to complete it decides how the activation ends. */
  readonly halted: Deferred.Deferred<never, Halt>
  /** Commits what is staged on the event loop's next turn, unless an outside action has done so by then. */
  readonly commitSoon: () => void
  /** Recorded calls that a proposal has been matched to, so that a second, equal proposal is a new call. */
  readonly claimed: Set<string>
  /** The size of the next prompt, as far as it is known. */
  promptTokens: number
  /** Since when the provider has had the turn. Absent while the harness has it. */
  waitingSince: number | undefined
}

/** Stops if someone has cancelled the run. */
export const unlessCancelled = ({ state }: Journal): Effect.Effect<void, Stop> =>
  state.cancelRequest || isFinal(state)
    ? Effect.fail(new Stop({ kind: "run.cancelled", data: state.cancelRequest ?? {} }))
    : Effect.void

/** Comes before every outside action. */
export const commit = <R>({ ownership, journal }: Activation<R>): Effect.Effect<void, Halt> =>
  Effect.flatMap(ownership.commit(), () => unlessCancelled(journal))
