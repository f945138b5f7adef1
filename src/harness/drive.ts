import * as Cause from "effect/Cause"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as FiberId from "effect/FiberId"
import * as Runtime from "effect/Runtime"
import * as Schema from "effect/Schema"
import { describeError } from "../contract/describe.js"
import { JournalCorrupt, OwnershipLost } from "../contract/errors.js"
import { RunFailure } from "../contract/RunFailure.js"
import { StoreError } from "../contract/StoreError.js"
import { isFinal, isWriting } from "../lifecycle/State.js"
import { type Activation, commit, failed, type Halt, limited, overLimit, Stop, unlessCancelled } from "./Activation.js"
import { stageEnding } from "./calls.js"
import { converse } from "./converse.js"
import { exitWithin } from "./execute.js"
import { type OwnerError, Ownership } from "./Ownership.js"
import { startTelemetry, underSpan } from "./telemetry/Telemetry.js"

const noticeOthers = <R>({ ownership, journal }: Activation<R>): Effect.Effect<void, Halt> =>
  Effect.flatMap(ownership.catchUp(), () => unlessCancelled(journal))

/** Renews the lease, and ends the activation when the run's time is up or the provider has gone quiet. */
const keepTime: <R>(activation: Activation<R>) => Effect.Effect<never, Halt> = Effect.fnUntraced(
  function* (activation) {
    const { journal, ownership, limits } = activation
    const { started, usage, activeAt } = journal.state
    const deadline = activeAt + (started.budget.maxDuration ?? Number.POSITIVE_INFINITY) - usage.durationMillis
    let renewAt = journal.now() + limits.lease / 3
    while (true) {
      const now = journal.now()
      const quietUntil = (activation.waitingSince ?? now) + limits.stepTimeout
      if (now >= deadline) return yield* Effect.fail(limited("max_duration"))
      if (now >= quietUntil)
        return yield* Effect.fail(overLimit(limits, "stepTimeout", "The provider took too long over one step"))
      if (now < renewAt) {
        yield* Effect.sleep(Math.min(deadline, quietUntil, renewAt) - now)
      } else {
        renewAt = now + limits.lease / 3
        if (!(yield* ownership.renew(limits.lease))) yield* noticeOthers(activation)
      }
    }
  }
)

/** A write's grace may be longer than the lease, and a takeover would make the write uncertain. */
const whileRenewing = <R>({ ownership, limits }: Activation<R>, wait: Effect.Effect<unknown>): Effect.Effect<unknown> =>
  Effect.raceFirst(
    wait,
    Effect.interruptible(Effect.forever(Effect.zipRight(ownership.renew(limits.lease), Effect.sleep(limits.lease / 3))))
  )

const isRunFailure = Schema.is(RunFailure)

/** Whatever a provider throws, fails with or does to its own fiber ends in an outcome. */
const haltOf = (cause: Cause.Cause<unknown>): Halt => {
  const error = Cause.squash(cause)
  if (error instanceof Stop) {
    const { ending } = error
    if (ending.kind !== "run.failed" || isRunFailure(ending.data.error)) return error
    return failed({ _tag: "ProviderError", message: "The provider failed with an error that is not well formed" })
  }
  if (error instanceof StoreError || error instanceof OwnershipLost || error instanceof JournalCorrupt) return error
  const message = Cause.isInterruptedOnly(cause) ? "The provider interrupted itself" : describeError(error)
  return failed({ _tag: "ProviderError", message })
}

/** Records how the activation ended. With no ending, the caller was interrupted, and the run is left to be recovered. */
const close = <R>(activation: Activation<R>, halt: Halt | undefined): Effect.Effect<void, OwnerError> => {
  const { journal, ownership } = activation
  // After a takeover the state is the new owner's, and this ending may not fit it. The commit then says so.
  if (halt instanceof Stop && !ownership.hasFailed && journal.state.phase._tag === "Running") {
    stageEnding(journal, halt.ending)
  }
  return ownership.commit().pipe(
    Effect.andThen(() => {
      // A cancellation that arrived with the last commit must not be left waiting in a pause.
      const { cancelRequest, phase } = journal.state
      if (cancelRequest === undefined || isFinal(journal.state) || (phase._tag === "Running" && halt))
        return Effect.void
      stageEnding(journal, { kind: "run.cancelled", data: cancelRequest })
      return ownership.commit()
    }),
    Effect.andThen(halt === undefined || halt instanceof Stop ? Effect.void : Effect.fail(halt)),
    Effect.onExit((exit) => (halt && Exit.isSuccess(exit) ? Effect.void : ownership.renew(0)))
  )
}

const stopperOf = (exit: Exit.Exit<unknown, unknown>): string => {
  const error = Exit.isFailure(exit) && !Exit.isInterrupted(exit) ? Cause.squash(exit.cause) : undefined
  return error instanceof Error ? error.name : "interrupted"
}

export type Driver<R> = Pick<Activation<R>, "agent" | "provider" | "journal" | "onDelta">

/** Drives a run that this process has just claimed, until it has paused or ended and that is durable. */
export const drive = <R>(driver: Driver<R>): Effect.Effect<void, OwnerError, R> =>
  Effect.scoped(
    Effect.uninterruptibleMask((restore) =>
      Effect.gen(function* () {
        const { journal } = driver
        const { limits, store } = journal.env
        const halted = Deferred.unsafeMake<never, Halt>(FiberId.none)
        const ownership = new Ownership(journal)
        const telemetry = yield* startTelemetry(journal)
        journal.onAppended = telemetry.observe

        const haltOnFailure = <R2>(task: Effect.Effect<void, unknown, R2>): Effect.Effect<unknown, never, R2> =>
          Effect.catchAllCause(Effect.interruptible(task), (cause) => Deferred.fail(halted, haltOf(cause)))
        const runtime = yield* Effect.runtime()
        const inBackground = (task: Effect.Effect<void, Halt>) => void Runtime.runFork(runtime, haltOnFailure(task))
        let isClosing = false
        const commitStaged = (): void => {
          if (!isClosing && journal.state.length > journal.appendingUpTo) inBackground(commit(activation))
        }
        const activation: Activation<R> = {
          telemetry,
          ownership,
          limits,
          halted,
          commitSoon: () => void setImmediate(commitStaged),
          claimed: new Set(),
          promptTokens: 0,
          waitingSince: undefined,
          ...driver
        }

        yield* store.watch(journal.key, (length) => {
          // Anything else is one of this owner's own appends, or makes the next of them conflict.
          if (length > journal.appendingUpTo || length === 0) inBackground(noticeOthers(activation))
        })
        const work = yield* Effect.forkDaemon(haltOnFailure(underSpan(telemetry.span, converse(activation))))
        const timer = yield* Effect.forkDaemon(haltOnFailure(keepTime(activation)))

        const halt = yield* Effect.exit(restore(Effect.flip(Deferred.await(halted))))
        isClosing = true
        yield* Fiber.interruptFork(timer)
        yield* Fiber.interruptFork(work)
        // A write has its grace, and a provider as long again as it may linger. One that will not stop is left behind.
        const stopped = exitWithin(work, limits.writeGrace + limits.lingerTimeout)
        yield* journal.state.calls.some(isWriting) ? whileRenewing(activation, stopped) : stopped

        const closed = yield* Effect.exit(close(activation, Exit.isSuccess(halt) ? halt.value : undefined))
        const result = Exit.isSuccess(halt) ? closed : Exit.asVoid(halt)
        telemetry.finish(stopperOf(result))
        return yield* result
      })
    )
  )
