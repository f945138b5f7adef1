import * as Channel from "effect/Channel"
import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Stream from "effect/Stream"

/** Never waits, so it can be called from a callback. `backlog` counts what the consumer has yet to take. */
export interface Outlet<A> {
  readonly offer: (element: A) => void
  readonly backlog: () => number
}

type Produce<A, E, R> = (outlet: Outlet<A>) => Effect.Effect<unknown, E, R>

/** Gives whatever has piled up since the last time, and nothing after the end. */
export type Pull<A, E, R = never> = Effect.Effect<ReadonlyArray<A> | undefined, E, R>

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

const Producer = Symbol("Producer")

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
  return Object.assign(stream, { [Producer]: produce })
}

/**
 * Pulling takes half the CPU of `Stream.runForEachChunk`, which runs a second channel on a fiber of its own. A
 * `produced` Stream needs no channel at all: its producer becomes a child of this fiber, and so stops when that ends.
 */
export const withPull = <A, E, R, B, E2, R2>(
  stream: Stream.Stream<A, E, R> & { readonly [Producer]?: Produce<A, E, R> },
  use: (pull: Pull<A, E, R>) => Effect.Effect<B, E2, R2>
): Effect.Effect<B, E2, R | R2> => {
  const produce = stream[Producer]
  if (produce === undefined) {
    const elementsOf = Either.match({ onLeft: () => undefined, onRight: Chunk.toReadonlyArray<Chunk.Chunk<A>> })
    return Effect.scopedWith((scope) =>
      Effect.flatMap(Channel.toPullIn(Stream.toChannel(stream), scope), (pull) => use(Effect.map(pull, elementsOf)))
    )
  }
  return Effect.suspend(() => {
    const feed = new Feed<A, E>()
    return Effect.flatMap(Effect.fork(feed.fill(produce)), () => use(feed.pull))
  })
}
