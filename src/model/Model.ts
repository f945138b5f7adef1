import type * as Duration from "effect/Duration"
import type * as Effect from "effect/Effect"
import { dual } from "effect/Function"
import * as Pipeable from "effect/Pipeable"
import * as Predicate from "effect/Predicate"
import * as Schedule from "effect/Schedule"
import type * as Stream from "effect/Stream"
import type { Capability } from "../contract/Capability.js"
import { modelCapabilities } from "../contract/Capability.js"
import type { Delta } from "../contract/Message.js"
import type { ModelAdapter, ModelCall, ModelProfile, ModelSettings } from "../contract/ModelAdapter.js"
import type { DeferredOutcome, ModelCandidate } from "../contract/ModelCandidate.js"
import type { ModelError } from "../contract/ModelError.js"
import type { CallLimits } from "../wire/callLimits.js"
import { idleMillisOf } from "../wire/silence.js"
import { leavesTraces } from "../wire/traces.js"
import { callAdapter, callStream, type KeepAlive, type OnDeltas } from "./invoke.js"

/** The model's settings, and anything that its profile should say differently. */
export interface Options {
  readonly model?: ModelSettings | undefined
  /** Names the provider. Native state goes back only to a model with the same name. */
  readonly provider?: string | undefined
  readonly adapterVersion?: string | undefined
  readonly capabilities?: ReadonlyArray<Capability> | undefined
  readonly extensions?: Readonly<Record<string, number>> | undefined
  /** Who bills for its calls, such as "groq". Without one, a model has its maker's price. */
  readonly vendor?: string | undefined
  /** Set where a call's output cap cannot be sent. Budgets that rest on one are then refused. */
  readonly ignoresOutputCap?: boolean | undefined
  /** How long a response may fall silent once it has begun. Five minutes by default. */
  readonly streamIdleTimeout?: Duration.DurationInput | undefined
}

export interface Profile extends ModelProfile {
  /** The providers whose paused runs it takes up without `migrate: true`. */
  readonly succeeds?: ReadonlyArray<string> | undefined
  /** The model's id, where the adapter is bound to one. */
  readonly modelId?: string | undefined
}

/** One model, with the retries and fallbacks around it. `Provider.layerModel` runs it. */
export type Model<R = never> = (Single<R> | Retry<R> | Fallback<R>) & Pipeable.Pipeable

export interface Single<R> {
  readonly _tag: "Single"
  readonly settings: ModelSettings | undefined
  readonly profile: Profile
  /** Gives whatever the adapter answered. The loop checks it. */
  readonly call: (call: ModelCall, onDeltas: OnDeltas, limits?: CallLimits) => Effect.Effect<unknown, ModelError, R>
}

interface Retry<R> {
  readonly _tag: "Retry"
  readonly model: Model<R>
  readonly schedule: Schedule.Schedule<unknown, ModelError, R>
}

interface Fallback<R> {
  readonly _tag: "Fallback"
  readonly model: Model<R>
  readonly other: Model<R>
  readonly options: FallbackOptions | undefined
  readonly when: (error: ModelError) => boolean
}

const node = <R>(fields: Single<R> | Retry<R> | Fallback<R>): Model<R> => ({
  ...fields,
  pipe: Pipeable.Prototype.pipe
})

// A plain function says nothing about itself, so it is trusted with whatever a `ModelCall` can express.
const customProfile: ModelProfile = {
  provider: "custom",
  adapterVersion: "0",
  capabilities: [...modelCapabilities, "deferred_calls"],
  extensions: {}
}

/** Applies options to the model that is tried first. */
export const configure = <R>(self: Model<R>, options: Options): Model<R> => {
  if (self._tag === "Fallback") return fallback(configure(self.model, options), self.other, self.options)
  if (self._tag === "Retry") return node({ ...self, model: configure(self.model, options) })
  const { profile } = self
  const idleMillis = options.streamIdleTimeout === undefined ? undefined : idleMillisOf(options.streamIdleTimeout)
  return node({
    ...self,
    call:
      idleMillis === undefined
        ? self.call
        : (call, onDeltas, outer) => self.call(call, onDeltas, { idleMillis, ...outer }),
    settings: options.model ?? self.settings,
    profile: {
      ...profile,
      provider: options.provider ?? profile.provider,
      adapterVersion: options.adapterVersion ?? profile.adapterVersion,
      capabilities: options.capabilities ?? profile.capabilities,
      extensions: options.extensions ?? profile.extensions,
      vendor: options.vendor ?? profile.vendor,
      ignoresOutputCap: options.ignoresOutputCap ?? profile.ignoresOutputCap,
      succeeds: options.provider === undefined ? profile.succeeds : undefined
    }
  })
}

const single = <R>(call: Single<R>["call"], profile: ModelProfile, options: Options): Model<R> =>
  configure(node({ _tag: "Single", settings: undefined, profile, call }), options)

/** A model from a function that returns a Promise. Interruption aborts its signal. */
export const fromAdapter = (adapter: ModelAdapter, options: Options = {}): Model =>
  single(
    (call, onDeltas, limits) => callAdapter(adapter, call, onDeltas, limits),
    adapter.profile ?? customProfile,
    options
  )

/**
 * A model from a Stream of any number of deltas and one answer. Services, spans and the Clock carry through.
 * `keepAlive` reports progress that makes no delta, such as a piece of a tool call's arguments, with its length.
 */
export const fromStream = <R = never>(
  stream: (
    call: ModelCall,
    keepAlive: KeepAlive
  ) => Stream.Stream<Delta | ModelCandidate | string | DeferredOutcome, unknown, R>,
  options: Options = {}
): Model<R> => single((call, onDeltas, limits) => callStream(stream, call, onDeltas, limits), customProfile, options)

export const MAX_RETRY_AFTER_MILLIS = 60_000

/** Two retries, after about half a second and a second. It gives up if the server asks for over a minute. */
export const backoff: Schedule.Schedule<unknown, ModelError> = Schedule.exponential("500 millis").pipe(
  Schedule.jittered,
  Schedule.intersect(Schedule.recurs(2)),
  Schedule.whileInput(({ retryAfterMillis = 0 }: ModelError) => retryAfterMillis <= MAX_RETRY_AFTER_MILLIS)
)

/** Whether a call that broke off may have run a hosted MCP tool, or added its input to the server's conversation. */
const mayAct = <R>(self: Model<R>): boolean =>
  singles(self).some(
    ({ profile, settings }) =>
      (profile.leavesTraces ?? profile.hostedTools?.some((tool) => tool.startsWith("mcp"))) ||
      leavesTraces(settings?.config, profile.vendor)
  )

/** A server gives these before it starts on a call. */
const REFUSALS = new Set<number | undefined>([401, 402, 403, 404, 429, 529])

const wasTurnedAway = ({ status, usage }: ModelError): boolean => REFUSALS.has(status) && usage === undefined

/** For every retry that the user did not ask for. */
export const defaultSchedule = <R>(self: Model<R>): Schedule.Schedule<unknown, ModelError> =>
  mayAct(self) ? Schedule.whileInput(backoff, wasTurnedAway) : backoff

/** Tries again after a retryable error, waiting for the schedule or the server's retry-after, whichever is longer. */
export const retry: {
  <R2>(schedule: Schedule.Schedule<unknown, ModelError, R2>): <R>(self: Model<R>) => Model<R | R2>
  <R, R2>(self: Model<R>, schedule: Schedule.Schedule<unknown, ModelError, R2>): Model<R | R2>
} = dual(2, <R>(model: Model<R>, schedule: Schedule.Schedule<unknown, ModelError, R>) =>
  node({ _tag: "Retry", model, schedule })
)

export interface FallbackOptions {
  /**
   * The errors that lead to the other model. By default all do, unless both models have an MCP server or a server's
   * conversation. Then only a call that was turned away does, since any other may have acted.
   */
  readonly when?: ((error: ModelError) => boolean) | undefined
}

/** Asks another model when this one fails. Every step starts again with the first. */
export const fallback: {
  <R2>(other: Model<R2>, options?: FallbackOptions): <R>(self: Model<R>) => Model<R | R2>
  <R, R2>(self: Model<R>, other: Model<R2>, options?: FallbackOptions): Model<R | R2>
} = dual(
  (args) => Predicate.hasProperty(args[1], "_tag"),
  <R>(model: Model<R>, other: Model<R>, options?: FallbackOptions) => {
    const when = options?.when ?? (mayAct(model) && mayAct(other) ? wasTurnedAway : () => true)
    return node({ _tag: "Fallback", model, other, options, when })
  }
)

/** The models in a tree, in the order in which they are tried. */
export const singles = <R>(self: Model<R>): readonly [Single<R>, ...Array<Single<R>>] => {
  if (self._tag === "Single") return [self]
  return self._tag === "Retry" ? singles(self.model) : [...singles(self.model), ...singles(self.other)]
}

/** The tree with only one provider's models left in it, if it has any. */
export const only = <R>(self: Model<R>, provider: string | undefined): Model<R> | undefined => {
  if (self._tag === "Single") return self.profile.provider === provider ? self : undefined
  const model = only(self.model, provider)
  if (self._tag === "Retry") return model && node({ ...self, model })
  const other = only(self.other, provider)
  return model && other ? node({ ...self, model, other }) : (model ?? other)
}
