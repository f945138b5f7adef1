import * as Channel from "effect/Channel"
import type * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Mailbox from "effect/Mailbox"
import * as Stream from "effect/Stream"

/** Never waits, so it can be called from a callback. `backlog` counts what the consumer has yet to take. */
export interface Outlet<A> {
  readonly offer: (element: A) => void
  readonly backlog: () => number
}

/**
 * What a producer offers, from a fiber that lives as long as the Stream does. Whatever piled up while the consumer
 * was busy is one chunk. `Stream.unwrapScoped` around `Mailbox.toStream` does the same for three times the CPU.
 */
export const produced = <A, E, R>(
  produce: (outlet: Outlet<A>) => Effect.Effect<unknown, E, R>
): Stream.Stream<A, E, R> =>
  Stream.suspend(() => {
    let producer: Fiber.Fiber<unknown> | undefined
    let backlog = 0

    const drain = (mailbox: Mailbox.Mailbox<A, E>): Channel.Channel<Chunk.Chunk<A>, unknown, E> =>
      Channel.flatMap(Channel.fromEffect(mailbox.takeAll), ([chunk, done]) => {
        backlog = 0
        return done ? Channel.write(chunk) : Channel.flatMap(Channel.write(chunk), () => drain(mailbox))
      })

    const start = Effect.flatMap(Mailbox.make<A, E>(), (mailbox) => {
      const offer = (element: A): void => {
        backlog++
        mailbox.unsafeOffer(element)
      }
      const work = Effect.interruptible(Effect.suspend(() => produce({ offer, backlog: () => backlog })))
      const reported = Effect.flatMap(Effect.exit(work), (exit) => mailbox.done(Exit.asVoid(exit)))
      return Effect.map(Effect.forkDaemon(reported), (fiber) => {
        producer = fiber
        return mailbox
      })
    })
    const stop = Effect.suspend(() => (producer ? Fiber.interrupt(producer) : Effect.void))
    return Stream.fromChannel(
      Channel.ensuring(Channel.flatMap(Channel.fromEffect(Effect.uninterruptible(start)), drain), stop)
    )
  })
