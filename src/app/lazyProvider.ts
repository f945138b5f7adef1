import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Exit from "effect/Exit"
import * as Layer from "effect/Layer"
import * as Ref from "effect/Ref"
import * as Scope from "effect/Scope"
import { describeError } from "../contract/describe.js"
import { inOrder } from "../contract/inOrder.js"
import { Provider } from "../provider/Provider.js"
import { ProviderUnavailable } from "./errors.js"

const SETUP_TIMEOUT = "30 seconds"

/** The journal holds the manifest, and so the name that the run resumes on. */
const named = (provider: Provider["Type"], nameInApp: string): Provider["Type"] => ({
  ...provider,
  manifest: { ...provider.manifest, nameInApp },
  stream: (input, host) => provider.stream(input, host),
  resume: (checkpoint, input, host) => provider.resume(checkpoint, input, host)
})

const entriesOf = (memoMap: Layer.MemoMap): Ref.Ref<ReadonlyMap<unknown, unknown>> => Reflect.get(memoMap, "ref")

/**
 * Shares what the host has built, and adds nothing to it: a MemoMap keeps a failure for good, and would give two
 * providers that wrap one Layer around different models the same model. Effect has no public way to copy one.
 */
const copyOf = (memoMap: Layer.MemoMap): Effect.Effect<Layer.MemoMap> =>
  Effect.tap(Layer.makeMemoMap, (copy) =>
    Effect.flatMap(Ref.get(entriesOf(memoMap)), (entries) => Ref.set(entriesOf(copy), new Map(entries)))
  )

/**
 * Builds a Layer on first use, with the services and settings of this place and not of that first user, and keeps it
 * until the Scope closes. A failure is not kept.
 */
export const lazyProvider = Effect.fnUntraced(function* (
  name: string,
  layer: Layer.Layer<Provider, unknown>
): Effect.fn.Return<Effect.Effect<Provider["Type"], ProviderUnavailable>, never, Scope.Scope> {
  const scope = yield* Effect.scope
  const services = yield* Effect.context<never>()
  const settings = yield* Effect.configProviderWith(Effect.succeed)
  const memoMap = yield* Layer.CurrentMemoMap
  let built: Provider["Type"] | undefined
  const build = Effect.flatMap(Scope.fork(scope, ExecutionStrategy.sequential), (own) =>
    copyOf(memoMap).pipe(
      Effect.flatMap((copy) => Layer.buildWithMemoMap(layer, copy, own)),
      Effect.mapInputContext((_: Context.Context<never>) => services),
      Effect.withConfigProvider(settings),
      Effect.map((context) => {
        built = named(Context.get(context, Provider), name)
        return built
      }),
      Effect.onError((cause) => Scope.close(own, Exit.failCause(cause)))
    )
  )
  const once = inOrder(1)(Effect.suspend(() => (built ? Effect.succeed(built) : build)))
  // The time includes the wait behind another caller. A Layer that cannot be interrupted is left to finish by itself.
  const inTime = Effect.disconnect(once).pipe(
    Effect.timeoutFail({ duration: SETUP_TIMEOUT, onTimeout: () => `it was not ready after ${SETUP_TIMEOUT}` }),
    Effect.catchAllCause((cause) => {
      const message = `Provider ${name} could not be set up: ${describeError(Cause.squash(cause))}`
      return Effect.fail(new ProviderUnavailable({ provider: name, message }))
    })
  )
  return Effect.suspend(() => (built ? Effect.succeed(built) : inTime))
})
