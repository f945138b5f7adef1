import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import { dual } from "effect/Function"
import * as Pipeable from "effect/Pipeable"
import * as Predicate from "effect/Predicate"
import type * as Schedule from "effect/Schedule"
import * as Stream from "effect/Stream"
import type { Capability } from "../contract/Capability.js"
import type { Delta } from "../contract/Message.js"
import type { ModelAdapter, ModelCall, ModelProfile, ModelSettings } from "../contract/ModelAdapter.js"
import type { DeferredOutcome, ModelCandidate } from "../contract/ModelCandidate.js"
import { ModelError } from "../contract/ModelError.js"
import { classifyFailure } from "../wire/errors.js"

/** The model's settings, and anything that its profile should say differently. */
export interface Options {
  readonly model?: ModelSettings | undefined
  /** Names the provider. Native state goes back only to a model with the same name. */
  readonly provider?: string | undefined
  readonly adapterVersion?: string | undefined
  readonly capabilities?: ReadonlyArray<Capability> | undefined
  readonly extensions?: Readonly<Record<string, number>> | undefined
}

/** One model, with the retries and fallbacks around it. `Provider.layerModel` runs it. */
export type Model<R = never> = (Single<R> | Retry<R> | Fallback<R>) & Pipeable.Pipeable

export interface Single<R> {
  readonly _tag: "Single"
  readonly settings: ModelSettings | undefined
  readonly profile: ModelProfile
  /** Gives whatever the adapter answered. The loop checks it. */
  readonly call: (
    call: ModelCall,
    onDeltas: (deltas: ReadonlyArray<Delta>) => void
  ) => Effect.Effect<unknown, ModelError, R>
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
  capabilities: [
    "tools",
    "parallel_tool_calls",
    "parallel_approvals",
    "streaming",
    "structured_output",
    "images",
    "files",
    "usage",
    "reasoning",
    "history",
    "deferred_calls"
  ],
  extensions: {}
}

/** Applies options to the model that is tried first. */
export const configure = <R>(self: Model<R>, options: Options): Model<R> => {
  if (self._tag !== "Single") return node({ ...self, model: configure(self.model, options) })
  const { profile } = self
  return node({
    ...self,
    settings: options.model ?? self.settings,
    profile: {
      ...profile,
      provider: options.provider ?? profile.provider,
      adapterVersion: options.adapterVersion ?? profile.adapterVersion,
      capabilities: options.capabilities ?? profile.capabilities,
      extensions: options.extensions ?? profile.extensions
    }
  })
}

const single = <R>(call: Single<R>["call"], profile: ModelProfile, options: Options): Model<R> =>
  configure(node({ _tag: "Single", settings: undefined, profile, call }), options)

const failure = (thrown: unknown): ModelError => classifyFailure(thrown, { secrets: [] })

/** A model from a function that returns a Promise. Interruption aborts its signal. */
export const fromAdapter = (adapter: ModelAdapter, options: Options = {}): Model =>
  single(
    (call, onDeltas) =>
      Effect.tryPromise({ try: async (signal) => adapter(call, { signal, onDeltas }), catch: failure }),
    adapter.profile ?? customProfile,
    options
  )

const isDelta = (item: unknown): item is Delta =>
  Predicate.hasProperty(item, "kind") && (item.kind === "text.delta" || item.kind === "reasoning.delta")

const endedEarly = (): ModelError =>
  new ModelError({ reason: "truncated", message: "The model's stream ended without an answer", retryable: true })

const answeredTwice = (): ModelError =>
  new ModelError({ reason: "invalid_response", message: "The model's stream held several answers", retryable: false })

/** A model from a Stream of any number of deltas and one answer. Services, spans and the Clock carry through. */
export const fromStream = <R = never>(
  stream: (call: ModelCall) => Stream.Stream<Delta | ModelCandidate | string | DeferredOutcome, unknown, R>,
  options: Options = {}
): Model<R> =>
  single(
    (call, onDeltas) =>
      Effect.suspend(() => {
        const answers: Array<unknown> = []
        return Stream.runForEachChunk(stream(call), (chunk) =>
          Effect.sync(() => {
            const deltas: Array<Delta> = []
            for (const item of Chunk.toReadonlyArray(chunk)) {
              if (isDelta(item)) deltas.push(item)
              else answers.push(item)
            }
            onDeltas(deltas)
          })
        ).pipe(
          Effect.mapError(failure),
          Effect.flatMap(() => {
            if (answers.length === 1) return Effect.succeed(answers[0])
            return Effect.fail(answers.length === 0 ? endedEarly() : answeredTwice())
          })
        )
      }).pipe(Effect.catchAllDefect((defect) => Effect.fail(failure(defect)))),
    customProfile,
    options
  )

/** Tries again after a retryable error, waiting for the schedule or the server's retry-after, whichever is longer. */
export const retry: {
  <R2>(schedule: Schedule.Schedule<unknown, ModelError, R2>): <R>(self: Model<R>) => Model<R | R2>
  <R, R2>(self: Model<R>, schedule: Schedule.Schedule<unknown, ModelError, R2>): Model<R | R2>
} = dual(2, <R>(model: Model<R>, schedule: Schedule.Schedule<unknown, ModelError, R>) =>
  node({ _tag: "Retry", model, schedule })
)

export interface FallbackOptions {
  /** The errors that lead to the other model. All of them do by default. */
  readonly when?: ((error: ModelError) => boolean) | undefined
}

/** Asks another model when this one fails. Every step starts again with the first. */
export const fallback: {
  <R2>(other: Model<R2>, options?: FallbackOptions): <R>(self: Model<R>) => Model<R | R2>
  <R, R2>(self: Model<R>, other: Model<R2>, options?: FallbackOptions): Model<R | R2>
} = dual(
  (args) => Predicate.hasProperty(args[1], "_tag"),
  <R>(model: Model<R>, other: Model<R>, options?: FallbackOptions) =>
    node({ _tag: "Fallback", model, other, when: options?.when ?? (() => true) })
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
