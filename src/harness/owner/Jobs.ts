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
import type { RunKey } from "../../contract/Identity.js"
import { answerOf } from "./atOnce.js"
import type { Inbox } from "./Inbox.js"
import type { Alarm, Timer } from "./Timer.js"

/** A tool's fiber has its call's span and id. */
export type Fork<R> = <A, E>(
  work: Effect.Effect<A, E, R>,
  call?: { readonly callId: string; readonly span: Tracer.Span | undefined }
) => Fiber.RuntimeFiber<A, E>

/** Changes the Runtime, which costs a fiber none of the steps that `Effect.annotateLogs` and a span would. */
const within = <R>(
  { context, runtimeFlags, fiberRefs }: Runtime.Runtime<R>,
  span: Tracer.Span | undefined,
  ids: Record<string, string>
): Runtime.Runtime<R> => {
  let value = FiberRefs.getOrDefault(fiberRefs, FiberRef.currentLogAnnotations)
  for (const name in ids) value = HashMap.set(value, name, ids[name])
  return Runtime.make({
    context: span ? Context.add(context, Tracer.ParentSpan, span) : context,
    runtimeFlags: RuntimeFlags.enable(runtimeFlags, RuntimeFlags.Interruption),
    fiberRefs: FiberRefs.updateAs(fiberRefs, {
      fiberId: FiberId.unsafeMake(),
      fiberRef: FiberRef.currentLogAnnotations,
      value
    })
  })
}

/** Starts fibers at once, with the caller's services, under the run's span and with its ids on whatever they log. */
export const forkFor = <R>(caller: Runtime.Runtime<R>, { tenantId, runId }: RunKey, runSpan: Tracer.Span): Fork<R> => {
  const runtime = within(caller, runSpan, { tenantId, runId })
  return (work, call) => Runtime.runFork(call ? within(runtime, call.span, { callId: call.callId }) : runtime, work)
}

/** The exit of a job, or why it has none. */
type End<A, E> = Exit.Exit<A, E> | string

interface Job {
  readonly kind: "question" | "read" | "write" | "child"
  /** Tells it to stop, and does not wait for that. With a reason, that is its end. */
  readonly drop: (reason?: string) => void
}

/** The questions and tools that are under way. Each leaves its answer in the inbox. */
export class Jobs<R> {
  readonly #jobs = new Set<Job>()

  constructor(
    readonly inbox: Inbox,
    readonly timer: Timer,
    readonly fork: Fork<R>
  ) {}

  /** Most schemas and rules answer at once, and then need no fiber. A defect here is the harness's own. */
  ask<A>(question: Effect.Effect<A, string, R>, answer: (answer: Either.Either<A, string>) => void): void {
    const known = answerOf(question)
    const onEnd = (end: End<Either.Either<A, string>, never>): void => {
      if (typeof end === "string") return
      if (Exit.isSuccess(end)) answer(end.value)
      else if (Exit.isInterrupted(end)) answer(Either.left("checking it was interrupted"))
      else this.inbox.breakdown ??= end.cause
    }
    if (known) answer(known)
    else this.start("question", this.fork(Effect.either(question)), undefined, onEnd)
  }

  start<A, E>(
    kind: Job["kind"],
    fiber: Fiber.RuntimeFiber<A, E>,
    timeout: number | undefined,
    onEnd: (end: End<A, E>) => void
  ): void {
    let alarm: Alarm | undefined
    const finish = (end: End<A, E> | undefined): void => {
      if (!this.#jobs.delete(job)) return
      this.timer.cancel(alarm)
      this.inbox.working--
      if (end !== undefined) onEnd(end)
      this.inbox.ring()
    }
    const drop = (reason?: string): void => {
      // A child winds down as any run does, and is waited for.
      if (kind !== "child") finish(reason)
      fiber.unsafeInterruptAsFork(FiberId.none)
    }
    const job: Job = { kind, drop }
    this.#jobs.add(job)
    this.inbox.working++
    fiber.addObserver(finish)
    if (timeout !== undefined && this.#jobs.has(job))
      alarm = this.timer.set(timeout, () => drop(`it did not finish within ${timeout} ms`))
  }

  /** After a conflict. The planner asks again what it still needs to know. */
  dropQuestions(): void {
    for (const job of this.#jobs) if (job.kind === "question") job.drop()
  }

  /** Stops all at once, but for a write, which has its grace. */
  stop(grace: number): void {
    for (const job of this.#jobs) {
      if (job.kind === "write") this.timer.set(grace, () => job.drop("it was still running when the run was stopped"))
      else job.drop()
    }
  }
}
