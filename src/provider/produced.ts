import * as Channel from "effect/Channel"
import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Stream from "effect/Stream"

/** Never waits, so it can be called from a callback. `backlog` counts what the consumer has yet to take. */
interface Outlet<A> {
  readonly offer: (element: A) => void
  readonly backlog: () => number
}

type Produce<A, E, R> = (outlet: Outlet<A>) => Effect.Effect<unknown, E, R>

/** Gives whatever has piled up since the last time, and nothing after the end. */
type Pull<A, E> = Effect.Effect<ReadonlyArray<A> | undefined, E>

/** A Mailbox for one consumer. Waiting on it needs no finalizer, which is most of what a Mailbox costs. */
class Feed<A, E> implements Outlet<A> {
  #elements: Array<A> = []
  #end: Exit.Exit<undefined, E> | undefined
  #resume: ((pull: Pull<A, E>) => void) | undefined

  readonly #wait: Pull<A, E> = Effect.async((resume) => {
    this.#resume = resume
    if (this.#end || this.#elements.length > 0) this.#wake()
  })

  readonly pull: Pull<A, E> = Effect.suspend(() => {
    const elements = this.#elements
    if (elements.length === 0) return this.#end ?? this.#wait
    this.#elements = []
    return Effect.succeed(elements)
  })

  readonly offer = (element: A): void => {
    if (this.#end) return
    this.#elements.push(element)
    this.#wake()
  }

  readonly backlog = (): number => this.#elements.length

  /** For the producer's own fiber. */
  fill<R>(produce: Produce<A, E, R>): Effect.Effect<void, never, R> {
    const end = (exit: Exit.Exit<undefined, E>): void => {
      this.#end = exit
      this.#wake()
    }
    return Effect.uninterruptible(
      Effect.matchCause(Effect.interruptible(Effect.suspend(() => produce(this))), {
        onSuccess: () => end(Exit.succeed(undefined)),
        onFailure: (cause) => end(Exit.failCause(cause))
      })
    )
  }

  #wake(): void {
    const resume = this.#resume
    this.#resume = undefined
    resume?.(this.pull)
  }
}

/** The short cut that `drain` takes. The Stream remains the contract, and anything made from it goes the long way. */
const producers = new WeakMap<object, unknown>()

/**
 * What a producer offers, from a fiber that lives as long as the Stream does. Whatever piled up while the consumer
 * was busy is one chunk. `Stream.unwrapScoped` around `Mailbox.toStream` does the same for three times the CPU.
 */
export const produced = <A, E, R>(produce: Produce<A, E, R>): Stream.Stream<A, E, R> => {
  const stream = Stream.suspend(() => {
    const feed = new Feed<A, E>()
    let producer: Fiber.Fiber<void> | undefined
    const start = Effect.map(Effect.forkDaemon(feed.fill(produce)), (fiber) => {
      producer = fiber
    })
    const drain: Channel.Channel<Chunk.Chunk<A>, unknown, E> = Channel.flatMap(
      Channel.fromEffect(feed.pull),
      (elements) =>
        elements ? Channel.flatMap(Channel.write(Chunk.unsafeFromArray(elements)), () => drain) : Channel.void
    )
    const stop = Effect.suspend(() => (producer ? Fiber.interrupt(producer) : Effect.void))
    return Stream.fromChannel(
      Channel.ensuring(
        Channel.flatMap(Channel.fromEffect(Effect.uninterruptible(start)), () => drain),
        stop
      )
    )
  })
  producers.set(stream, produce)
  return stream
}

/**
 * Gives each element to `receive` until that says to stop. A `produced` Stream needs no channel for this: its producer
 * runs on the calling fiber, and offers straight to `receive`. Of any other, `receive` is told that it is foreign.
 */
export const drain = <A, E, R>(
  stream: Stream.Stream<A, E, R>,
  receive: (element: A, isForeign: boolean) => boolean
): Effect.Effect<unknown, E, R> => {
  const produce = producers.get(stream) as Produce<A, E, R> | undefined
  if (produce) return produce({ offer: (element) => void receive(element, false), backlog: () => 0 })
  // Pulling takes half the CPU of `Stream.runForEachChunk`, which runs a second channel on a fiber of its own.
  return Effect.scopedWith((scope) =>
    Effect.flatMap(Channel.toPullIn(Stream.toChannel(stream), scope), (pull) => {
      const next: Effect.Effect<void, E, R> = Effect.flatMap(pull, (chunk) =>
        Either.isRight(chunk) && Chunk.every(chunk.right, (element) => receive(element, true)) ? next : Effect.void
      )
      return next
    })
  )
}

/** As `Stream.unwrap`. Where the Stream is a `produced` one, it costs no second channel. */
export const unwrapProduced = <A, E, R, R2>(
  make: Effect.Effect<Stream.Stream<A, E, R>, never, R2>
): Stream.Stream<A, E, R | R2> =>
  produced((outlet) =>
    Effect.flatMap(make, (stream) => {
      const produce = producers.get(stream) as Produce<A, E, R> | undefined
      return produce
        ? produce(outlet)
        : Stream.runForEach(stream, (element) => Effect.sync(() => outlet.offer(element)))
    })
  )
