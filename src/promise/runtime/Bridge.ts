import * as Cause from "effect/Cause"
import type * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as FiberId from "effect/FiberId"
import * as FiberSet from "effect/FiberSet"
import * as Layer from "effect/Layer"
import * as Mailbox from "effect/Mailbox"
import * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import { InvalidRequest } from "../../contract/errors.js"

/** Runs Effects as Promises, with the services of one Layer. It rejects with the error itself, not a `FiberFailure`. */
export interface Bridge<R> {
  /** Keeps what the Effect acquires until `close`, which releases it while the services are still there. */
  readonly keep: <A>(effect: Effect.Effect<A, unknown, R | Scope.Scope>) => Promise<A>
  readonly call: <A>(effect: Effect.Effect<A, unknown, R>, signal?: AbortSignal) => Promise<A>
  readonly iterate: <A>(stream: Stream.Stream<A, unknown, R>, signal?: AbortSignal) => AsyncIterable<A>
  readonly isClosed: () => boolean
  readonly close: () => Promise<void>
}

const closed = (): InvalidRequest => new InvalidRequest({ message: "The harness is closed" })

const unwrap = <A>(exit: Exit.Exit<A, unknown>, signal?: AbortSignal): A => {
  if (Exit.isSuccess(exit)) return exit.value
  if (Cause.isInterruptedOnly(exit.cause)) throw signal?.aborted ? signal.reason : closed()
  throw Cause.originalError(Cause.squash(exit.cause))
}

export const makeBridge = async <R>(layer: Layer.Layer<R, unknown>): Promise<Bridge<R>> => {
  const scope = Effect.runSync(Scope.make())
  const fork = await Effect.flatMap(Layer.build(layer), (services) =>
    Effect.provide(FiberSet.makeRuntime<R>(), services)
  )
    .pipe(
      Scope.extend(scope),
      Effect.onError(() => Scope.close(scope, Exit.void)),
      Effect.runPromiseExit
    )
    .then(unwrap)
  let closing: Promise<void> | undefined

  const call: Bridge<R>["call"] = async (effect, signal) => {
    signal?.throwIfAborted()
    if (closing) throw closed()
    const fiber = fork(effect)
    const abort = () => fiber.unsafeInterruptAsFork(FiberId.none)
    signal?.addEventListener("abort", abort)
    if (signal?.aborted) abort()
    const exit = await new Promise<Effect.Effect.Success<typeof fiber.await>>((resolve) => fiber.addObserver(resolve))
    signal?.removeEventListener("abort", abort)
    return unwrap(exit, signal)
  }

  // One fiber runs the whole stream, and waits for the reader. What came before a failure is read before it.
  async function* iterate<A>(stream: Stream.Stream<A, unknown, R>, signal?: AbortSignal): AsyncGenerator<A> {
    const chunks = Effect.runSync(Mailbox.make<Chunk.Chunk<A>>(1))
    const left = new AbortController()
    const running = call(
      Stream.runForEachChunk(stream, (chunk) => chunks.offer(chunk)),
      signal ? AbortSignal.any([signal, left.signal]) : left.signal
    )
    const end = () => chunks.unsafeDone(Exit.void)
    const ended = running.then(end, end)
    try {
      for (let isLast = false; !isLast; ) {
        const [taken, done] = await Effect.runPromise(chunks.takeAll)
        for (const chunk of taken) yield* chunk
        isLast = done
      }
      await running
    } finally {
      left.abort()
      await ended
    }
  }

  const keep: Bridge<R>["keep"] = (effect) => call(Scope.extend(effect, scope))

  return {
    keep,
    call,
    iterate,
    isClosed: () => closing !== undefined,
    close: () => (closing ??= Effect.runPromise(Scope.close(scope, Exit.void)))
  }
}
