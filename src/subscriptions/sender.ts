import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as FiberSet from "effect/FiberSet"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import type { EventKind, EventOf } from "../contract/AgentEvent.js"
import { defining, demand } from "../contract/checks.js"
import { describeError } from "../contract/describe.js"
import { logFailure } from "../contract/logFailure.js"
import type { StoreError } from "../contract/StoreError.js"
import { Harness } from "../harness/Service.js"
import { type Delivery as Claimed, type DeliveryOutcome as Outcome, RunStore } from "../store/RunStore.js"
import { type Delivery, type Options, type Resolved, resolve } from "./settings.js"

/** A claim outlasts its attempt by this much, in which the outcome is stored. */
const SETTLING_MILLIS = 5_000
const AFTER_STORE_FAILURE = "2 seconds"

const failed = (
  { maxAttempts, backoff, maxBackoff }: Resolved,
  attempts: number,
  error: string,
  now: number
): Outcome =>
  attempts >= maxAttempts
    ? { _tag: "Dead", error }
    : { _tag: "PutOff", error, until: now + Math.min(backoff * 2 ** (attempts - 1), maxBackoff) }

const send = Effect.fnUntraced(function* <R>(
  settings: Resolved,
  handle: (delivery: Delivery) => Effect.Effect<unknown, unknown, R>
): Effect.fn.Return<never, never, Exclude<R, Scope.Scope> | Harness | RunStore | Scope.Scope> {
  const { name, kinds, timeout, concurrency, pollInterval } = settings
  const store = yield* RunStore
  const { upkeep, dispatching } = yield* Harness
  const underWay = yield* FiberSet.make()
  const slotFreed = Effect.unsafeMakeLatch(false)
  let free = concurrency

  const attempt = Effect.fnUntraced(
    function* (claimed: Claimed): Effect.fn.Return<Outcome, unknown, Exclude<R, Scope.Scope>> {
      const { entry, tenantId, attempts } = claimed
      const event = yield* upkeep.eventOf(claimed)
      // It was queued under other `kinds`. Another process may still want it, so it is not dropped.
      if (kinds && !kinds.includes(event.kind)) return { _tag: "Dead", error: `The sender does not list ${event.kind}` }
      yield* Effect.scoped(handle({ id: entry.hash, tenantId, event, attempt: attempts }))
      return { _tag: "Delivered" }
    },
    Effect.timeoutFail({ duration: timeout, onTimeout: () => `There was no answer within ${timeout} ms` })
  )

  const settle = Effect.fnUntraced(function* (claimed: Claimed, exit: Exit.Exit<Outcome, unknown>) {
    const now = yield* Clock.currentTimeMillis
    const outcome = Exit.getOrElse(exit, (cause) =>
      failed(settings, claimed.attempts, dispatching.redact(describeError(Cause.squash(cause))), now)
    )
    if (outcome._tag === "Dead") yield* Effect.logError(`An event became a dead letter: ${outcome.error}`)
    // A receiver that is down for a day would otherwise fill the log.
    if (outcome._tag === "PutOff" && claimed.attempts === 1)
      yield* Effect.logWarning(`An event was not delivered, and will be tried again: ${outcome.error}`)
    yield* store.settleDelivery(claimed, outcome)
  })

  /** At a shutdown the next process need not wait for the claim to lapse. */
  const giveBack = (claimed: Claimed) =>
    Effect.flatMap(Clock.currentTimeMillis, (until) =>
      Effect.ignore(store.settleDelivery(claimed, { _tag: "PutOff", until, error: claimed.error }))
    )

  const deliver = (claimed: Claimed) =>
    Effect.uninterruptible(
      Effect.interruptible(Effect.exit(attempt(claimed))).pipe(
        Effect.onInterrupt(() => giveBack(claimed)),
        Effect.flatMap((exit) => settle(claimed, exit)),
        Effect.catchAllCause((cause) =>
          Cause.isInterruptedOnly(cause) ? Effect.void : logFailure("Could not record a delivery's outcome", cause)
        ),
        Effect.annotateLogs({ tenantId: claimed.tenantId, runId: claimed.runId, sequence: claimed.sequence }),
        Effect.ensuring(
          Effect.sync(() => {
            free++
            slotFreed.unsafeOpen()
          })
        )
      )
    )

  const claim = Effect.gen(function* () {
    const now = yield* Clock.currentTimeMillis
    const until = now + timeout + SETTLING_MILLIS
    const claimed = yield* store.claimDeliveries({ subscription: name, now, until, limit: free })
    free -= claimed.length
    for (const delivery of claimed) yield* FiberSet.run(underWay, deliver(delivery))
  })

  return yield* Effect.suspend(() => {
    slotFreed.unsafeClose()
    return free > 0 ? Effect.uninterruptible(claim) : Effect.void
  }).pipe(
    Effect.zipRight(Effect.raceFirst(slotFreed.await, Effect.sleep(pollInterval))),
    Effect.catchAllCause((cause) =>
      Effect.zipRight(logFailure("Could not look for events to deliver", cause), Effect.sleep(AFTER_STORE_FAILURE))
    ),
    Effect.forever
  )
})

/**
 * Registers the subscription in the store, where it stays, and delivers its events while the Layer lives: at least once,
 * and in order within a run. Throws `InvalidDefinition` on a setting that is not usable.
 */
export const layer = <const Kind extends EventKind = EventKind, R = never>({
  handle,
  ...given
}: Options<Kind, R>): Layer.Layer<never, StoreError, Exclude<R, Scope.Scope> | Harness | RunStore> => {
  const settings = defining(`Subscription ${given.name}`, () => {
    demand(typeof handle === "function", "`handle` must be a function")
    return resolve(given)
  })
  const { name, kinds } = settings
  const sender = send(settings, (delivery) => handle({ ...delivery, event: delivery.event as EventOf<Kind> })).pipe(
    Effect.scoped,
    Effect.annotateLogs("subscription", name),
    Effect.interruptible
  )
  return Layer.scopedDiscard(
    Effect.zipRight(
      Effect.flatMap(RunStore, (store) => store.subscribe({ name, kinds })),
      Effect.forkScoped(sender)
    )
  )
}
