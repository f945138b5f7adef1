import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Exit from "effect/Exit"
import type * as Fiber from "effect/Fiber"
import * as FiberId from "effect/FiberId"
import * as FiberRef from "effect/FiberRef"
import * as FiberRefs from "effect/FiberRefs"
import * as HashMap from "effect/HashMap"
import * as Runtime from "effect/Runtime"
import * as RuntimeFlags from "effect/RuntimeFlags"
import * as Tracer from "effect/Tracer"
import { limited, overLimit } from "../../plan/endings.js"
import type { Action, Question } from "../../plan/types.js"
import type { Telemetry } from "../telemetry/Telemetry.js"
import type { Driver } from "./Driver.js"
import type { Inbox } from "./Inbox.js"
import { ProviderSession } from "./ProviderSession.js"
import { type Alarm, Timer } from "./Timer.js"
import { answerOf, examine, reconcile, resultOf, runTool, timeoutOf } from "./tools.js"

/** How long what is staged waits on a rule or a read. A response is paid for, and a cancellation must not lose it. */
const SLOW_MILLIS = 100

/** Takes an answer: the exit, or why there is none. */
type Done<A, E> = (end: Exit.Exit<A, E> | string) => void

interface Job {
  readonly isWrite: boolean
  /** Stops waiting for it. With a reason, that is its end. */
  readonly drop: (reason?: string) => void
}

/** Does what the planner asks, on fibers that only ever leave word in the inbox. */
export class Workers<R> {
  readonly #runtime: Runtime.Runtime<R>
  readonly #timer: Timer
  readonly #session: ProviderSession<R>
  readonly #jobs = new Set<Job>()
  readonly #owner: number
  #soon: NodeJS.Immediate | undefined
  #slow: Alarm | undefined
  #renewal: Fiber.RuntimeFiber<unknown> | undefined

  constructor(
    readonly driver: Driver<R>,
    readonly inbox: Inbox,
    readonly telemetry: Telemetry,
    caller: Runtime.Runtime<R>
  ) {
    const { journal } = driver
    const { started, usage, activeAt } = journal.state
    const annotations = FiberRefs.getOrDefault(caller.fiberRefs, FiberRef.currentLogAnnotations)
    this.#runtime = Runtime.make({
      context: Context.add(caller.context, Tracer.ParentSpan, telemetry.span),
      runtimeFlags: RuntimeFlags.enable(caller.runtimeFlags, RuntimeFlags.Interruption),
      fiberRefs: FiberRefs.updateAs(caller.fiberRefs, {
        fiberId: FiberId.unsafeMake(),
        fiberRef: FiberRef.currentLogAnnotations,
        value: HashMap.set(HashMap.set(annotations, "tenantId", journal.key.tenantId), "runId", journal.key.runId)
      })
    })
    this.#owner = journal.row.owner ?? 0
    this.#timer = new Timer(journal.clock, this.#fork)
    this.#session = new ProviderSession(driver, inbox, this.#timer, this.#fork)
    this.#keepLease()
    this.#watchProvider()
    const { maxDuration } = started.budget
    if (maxDuration === undefined) return
    this.#timer.set(activeAt + maxDuration - usage.durationMillis - journal.now(), () =>
      inbox.stopWith(limited("max_duration"))
    )
  }

  perform(next: Question | Action): void {
    const { inbox } = this
    const { agent, journal } = this.driver
    switch (next._tag) {
      case "Judge": {
        const call = journal.call(next.callId)
        const when = { decisions: call.decisions, toolCalls: journal.state.usage.toolCalls, again: next.again }
        this.#ask(examine(agent, journal, call, next.effect), (ruling) =>
          inbox.attempts.set(call.callId, { ...when, ruling })
        )
        break
      }
      case "Reconcile":
        this.#ask(reconcile(agent, journal, journal.call(next.callId)), (found) =>
          inbox.reconciled.set(next.pendingId, Either.getOrNull(found))
        )
        break
      case "CheckOutput":
        this.#ask(agent.output.check(next.of.data.output), (checked) => {
          next.of.checked = Either.map(checked, ({ json }) => json)
        })
        break
      case "LoadPrices":
        this.#ask(journal.env.prices.load, () => {})
        break
      case "OpenProvider":
        this.#session.open(next)
        break
      case "Permit":
        this.#session.permit(next)
        break
      case "Postpone":
        inbox.postponeFact()
        break
      case "Match":
        inbox.match(next.of, next.callIds)
        break
      case "RunTools":
        for (const callId of next.callIds) this.#runTool(callId)
        break
      case "GiveResults":
        this.#session.giveResults(next.sequence, next.results)
        break
      case "Suspend":
        this.#session.suspend(next.sequence)
        break
      case "StopWork":
        inbox.stopWith(next.because)
        this.#stop()
    }
  }

  readonly #fork = <A, E>(work: Effect.Effect<A, E, R>, span?: Tracer.Span): Fiber.RuntimeFiber<A, E> =>
    Runtime.runFork(span ? Runtime.provideService(this.#runtime, Tracer.ParentSpan, span) : this.#runtime, work)

  /** Most schemas and rules answer at once, and then need no fiber. A defect here is the harness's own. */
  #ask<A, E>(question: Effect.Effect<A, E, R>, answer: (answer: Either.Either<A, E>) => void): void {
    const known = answerOf(question)
    const onEnd: Done<Either.Either<A, E>, never> = (end) => {
      if (typeof end === "string") return
      if (Exit.isSuccess(end)) answer(end.value)
      else this.inbox.breakdown ??= end.cause
    }
    if (known) answer(known)
    else this.#start(Effect.either(question), {}, onEnd)
  }

  #runTool(callId: string): void {
    const { agent, journal } = this.driver
    const call = journal.call(callId)
    const attempt = this.inbox.attempts.get(callId)
    if (attempt === undefined || Either.isLeft(attempt.ruling)) throw new Error(`Call ${callId} was not cleared`)
    const options = {
      timeout: timeoutOf(agent, journal, call),
      isWrite: call.effect !== "read",
      span: this.telemetry.spanOf(callId)
    }
    this.#start(runTool(agent, journal, call, attempt.ruling.right.value), options, (end) => {
      attempt.end = resultOf(end, journal.env.limits, agent.tools.get(call.tool)?.rejects)
    })
  }

  /** A job that is given up on is told to stop, and not waited for. */
  #start<A, E>(
    work: Effect.Effect<A, E, R>,
    { timeout, isWrite = false, span }: { timeout?: number; isWrite?: boolean; span?: Tracer.Span | undefined },
    done: Done<A, E>
  ): void {
    const fiber = this.#fork(work, span)
    const atOnce = fiber.unsafePoll()
    if (atOnce) {
      done(atOnce)
      return
    }
    const finish = (end: Parameters<Done<A, E>>[0] | undefined): void => {
      if (!this.#jobs.delete(job)) return
      this.#timer.cancel(alarm)
      this.inbox.working--
      if (end !== undefined) done(end)
      this.inbox.ring()
    }
    const drop = (reason?: string): void => {
      finish(reason)
      fiber.unsafeInterruptAsFork(FiberId.none)
    }
    const job: Job = { isWrite, drop }
    const alarm =
      timeout === undefined ? undefined : this.#timer.set(timeout, () => drop(`it did not finish within ${timeout} ms`))
    this.#jobs.add(job)
    this.inbox.working++
    fiber.addObserver(finish)
  }

  /** Stops all work at once, but for a write, which has its grace. */
  #stop(): void {
    if (this.inbox.workStopped) return
    this.inbox.workStopped = true
    this.#session.stop()
    for (const job of this.#jobs) {
      if (!job.isWrite) job.drop()
      else
        this.#timer.set(this.driver.journal.env.limits.writeGrace, () =>
          job.drop("it was still running when the run was stopped")
        )
    }
  }

  /** Stops all work, and waits for that. */
  get stopped(): Effect.Effect<void> {
    const { inbox } = this
    const still: Effect.Effect<void> = Effect.suspend(() => {
      inbox.look()
      return inbox.isStill ? Effect.void : Effect.zipRight(inbox.changed, still)
    })
    return Effect.zipRight(
      Effect.sync(() => this.#stop()),
      still
    )
  }

  close(): void {
    this.cancelSave()
    this.#timer.close()
    this.#renewal?.unsafeInterruptAsFork(FiberId.none)
  }

  readonly #saveIsDue = (): void => {
    this.inbox.saveDue = true
    this.inbox.ring()
  }

  saveSoon(): void {
    this.#soon ??= setImmediate(this.#saveIsDue)
  }

  saveIfSlow(): void {
    this.#slow ??= this.#timer.set(SLOW_MILLIS, this.#saveIsDue)
  }

  cancelSave(): void {
    clearImmediate(this.#soon)
    this.#timer.cancel(this.#slow)
    this.#soon = this.#slow = undefined
  }

  /** Says whether the run is still ours. A store that does not answer is no proof that it is not. */
  renewLease(millis: number): Effect.Effect<boolean> {
    const { env, key, clock } = this.driver.journal
    return Effect.catchAllCause(
      Effect.suspend(() => env.store.renewLease(key, this.#owner, Math.ceil(clock.unsafeCurrentTimeMillis() + millis))),
      () => Effect.succeed(true)
    )
  }

  /** It does not go through the loop, so a slow append cannot cost the run. */
  #keepLease(): void {
    const { lease } = this.driver.journal.env.limits
    this.#timer.set(lease / 3, () => {
      this.#keepLease()
      if (this.#renewal?.unsafePoll() === null) return
      this.#renewal = this.#fork(Effect.map(this.renewLease(lease), (isOurs) => isOurs || this.inbox.hearOfLength(0)))
    })
  }

  #watchProvider(): void {
    const {
      inbox,
      driver: { journal }
    } = this
    const { limits } = journal.env
    const hasTurn = inbox.fact === undefined && inbox.providerOpen
    const left = limits.stepTimeout - (hasTurn ? journal.now() - this.#session.turnSince : 0)
    if (left > 0 || !hasTurn) this.#timer.set(Math.max(left, 1), () => this.#watchProvider())
    else inbox.stopWith(overLimit(limits, "stepTimeout", "The provider took too long over one step"))
  }
}
