import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as FiberId from "effect/FiberId"
import type { Agent } from "../agent/Agent.js"
import * as Tool from "../agent/Tool.js"
import { clip, describeError, describeToolError } from "../contract/describe.js"
import { canonicalJson, type Json } from "../contract/Json.js"
import type { EffectClass, ToolResult } from "../contract/Tool.js"
import { type Call, inputOf } from "../lifecycle/State.js"
import { type Activation, commit, type Halt } from "./Activation.js"
import { callOf, completedWith, contextFor, finish, idempotencyKeyFor, markUncertain, toolFor } from "./calls.js"
import type { Journal } from "./journal/Journal.js"
import type { ResolvedLimits } from "./settings.js"

/** A call that policy has cleared, with its decoded input. A native call has no tool here. */
export interface Cleared<R> {
  readonly call: Call
  readonly effect: EffectClass
  readonly tool: Tool.Tool<string, unknown, R> | undefined
  readonly input: unknown
  readonly json: Json
}

/** The fiber's exit, or nothing once the time is up. Unlike a timeout, it does not wait for a fiber that will not stop. */
export const exitWithin = <A, E>(
  fiber: Fiber.RuntimeFiber<A, E>,
  millis: number
): Effect.Effect<Exit.Exit<A, E> | undefined> =>
  // A fiber that needs no I/O has finished after one turn, and then needs no timer.
  Effect.flatMap(Effect.yieldNow(), () => {
    const exit = fiber.unsafePoll()
    if (exit) return Effect.succeed(exit)
    // This is a race, with one fiber where `Effect.race` would take two more.
    return Effect.flatMap(Effect.fork(Effect.interruptible(Effect.sleep(millis))), (timer) =>
      Effect.async<Exit.Exit<A, E> | undefined>((resume) => {
        timer.addObserver(() => resume(Effect.succeed(undefined)))
        fiber.addObserver((exit) => {
          resume(Effect.succeed(exit))
          timer.unsafeInterruptAsFork(fiber.id())
        })
      })
    )
  })

/** Runs user code on a fiber of its own, which is told to stop once `use` has stopped waiting for it. */
const detached = <A, B, E, R>(
  work: Effect.Effect<A, unknown, R>,
  use: (fiber: Fiber.RuntimeFiber<A, unknown>) => Effect.Effect<B, E>
): Effect.Effect<B, E, R> =>
  Effect.acquireUseRelease(Effect.forkDaemon(Effect.interruptible(work)), use, Fiber.interruptFork)

/** "uncertain" stands for every failure but `Tool.Rejected`. The caller knows whether the tool could change anything. */
const resultOf = (
  exit: Exit.Exit<unknown, unknown> | undefined,
  limits: ResolvedLimits,
  timeout: string
): ToolResult => {
  if (exit === undefined) return { status: "uncertain", reason: timeout }
  if (Exit.isSuccess(exit)) {
    try {
      return completedWith(exit.value, limits)
    } catch (error) {
      const output = `[the tool finished, but its output cannot be written as JSON: ${describeError(error)}]`
      return { status: "completed", output, truncated: true }
    }
  }
  const errors = [...Cause.failures(exit.cause), ...Cause.defects(exit.cause)]
  const other = errors.findIndex((error) => !(error instanceof Tool.Rejected))
  if (errors.length === 0) return { status: "uncertain", reason: "the tool interrupted itself" }
  return { status: other === -1 ? "failed" : "uncertain", reason: describeToolError(errors[Math.max(other, 0)]) }
}

export const stageStart = <R>(journal: Journal, { call, effect, json }: Cleared<R>): void => {
  const { callId, tool } = call
  const isRead = effect === "read"
  // A schema's defaults may differ each time, and another attempt must be the same call.
  const input = isRead || canonicalJson(json) === canonicalJson(inputOf(call)) ? undefined : json
  const idempotencyKey = isRead ? undefined : idempotencyKeyFor(journal, callId)
  journal.stage({ kind: "tool.started", data: { callId, tool, effect, idempotencyKey, input } })
}

const invoke = <R>(
  { journal, telemetry }: Activation<R>,
  { call, tool, input }: Cleared<R>
): Effect.Effect<unknown, unknown, R> =>
  tool
    ? Effect.suspend(() => telemetry.aroundTool(call.callId, tool.run(input, contextFor(journal, call.callId))))
    : Effect.dieMessage("A native call is not ours to run")

const awaitResult = <R>(
  fiber: Fiber.RuntimeFiber<unknown, unknown>,
  { tool }: Cleared<R>,
  limits: ResolvedLimits
): Effect.Effect<ToolResult> => {
  const millis = tool?.timeoutMillis ?? limits.toolTimeout
  return Effect.map(exitWithin(fiber, millis), (exit) =>
    resultOf(exit, limits, `it did not finish within ${millis} ms`)
  )
}

/** Runs reads whose starts are staged, all at once. */
export const runReads = <R>(
  activation: Activation<R>,
  reads: ReadonlyArray<Cleared<R>>
): Effect.Effect<void, Halt, R> => {
  const { journal, limits } = activation
  const run = (read: Cleared<R>) => detached(invoke(activation, read), (fiber) => awaitResult(fiber, read, limits))
  return commit(activation).pipe(
    Effect.andThen(Effect.forEach(reads, run, { concurrency: reads.length === 1 ? 1 : "unbounded" })),
    Effect.andThen((results) => {
      for (const [index, { call }] of reads.entries()) {
        const result = results[index] as ToolResult
        finish(journal, call, result.status === "uncertain" ? { ...result, status: "failed" } : result)
      }
    })
  )
}

/**
 * Starts a write, once its start is durable, and stages how it ended. With `mayRepeat`, an unknown end is left
 * unrecorded for another attempt. If the run is stopped meanwhile, the write gets a grace period.
 */
export const runWrite = <R>(
  activation: Activation<R>,
  write: Cleared<R>,
  mayRepeat: boolean
): Effect.Effect<void, Halt, R> =>
  Effect.uninterruptibleMask((restore) => {
    const { journal, limits } = activation
    const record = (result: ToolResult, repeat: boolean): void => {
      // A rejection speaks only for its own attempt.
      const settles = result.status === "completed" || (result.status === "failed" && write.call.attempts === 0)
      if (settles) finish(journal, write.call, result)
      else if (!repeat) markUncertain(journal, write.call, result.reason)
    }
    const awaitEnd = (fiber: Fiber.RuntimeFiber<unknown, unknown>) => {
      const settle = (result: ToolResult, repeat: boolean): void => {
        if (fiber.unsafePoll() === null) fiber.unsafeInterruptAsFork(FiberId.none)
        record(result, repeat)
      }
      return Effect.matchCauseEffect(restore(awaitResult(fiber, write, limits)), {
        onSuccess: (result) => Effect.sync(() => settle(result, mayRepeat)),
        onFailure: (interruption) =>
          Effect.flatMap(exitWithin(fiber, limits.writeGrace), (exit) => {
            settle(
              resultOf(exit, limits, "it was still running when the run was stopped"),
              write.effect === "idempotent"
            )
            return Effect.failCause(interruption)
          })
      })
    }
    stageStart(journal, write)
    const start = Effect.forkDaemon(Effect.interruptible(invoke(activation, write)))
    return Effect.flatMap(Effect.zipRight(commit(activation), start), awaitEnd)
  })

/** Asks the tool whether an uncertain write took effect, and stages the result if it did. */
export const reconcile = <R>(
  agent: Agent<unknown, R>,
  journal: Journal,
  callId: string
): Effect.Effect<void, never, R> => {
  const call = callOf(journal, callId)
  const tool = toolFor(agent, call)
  const { limits } = journal.env
  if (call.stage._tag !== "Uncertain" || !tool?.reconcile) return Effect.void
  const { pendingId } = call.stage
  const ask = tool.reconcile.bind(tool)
  const answer = tool.check(inputOf(call)).pipe(
    Effect.flatMap(({ value }) => ask(value, contextFor(journal, callId))),
    Effect.map((answer) => {
      if (answer === "done") return completedWith("Done. This was confirmed afterwards, so there is no output.", limits)
      return answer !== "unknown" && answer.status === "done" ? completedWith(answer.output, limits) : undefined
    })
  )
  return Effect.map(
    detached(answer, (fiber) => exitWithin(fiber, tool.timeoutMillis ?? limits.toolTimeout)),
    (exit) => {
      if (exit === undefined || Exit.isFailure(exit) || exit.value === undefined) return
      journal.stage({ kind: "effect.settled", data: { callId, tool: call.tool, pendingId, resolution: "done" } })
      finish(journal, call, exit.value)
    }
  )
}

export const reconcileAll = <R>(agent: Agent<unknown, R>, journal: Journal): Effect.Effect<void, never, R> =>
  Effect.forEach(journal.state.calls, ({ callId }) => reconcile(agent, journal, callId), { discard: true })

/** Stages what a provider says became of a native call. */
export const recordReport = (journal: Journal, call: Call, result: ToolResult): void => {
  if (result.status === "completed") finish(journal, call, completedWith(result.output, journal.env.limits))
  else if (result.status !== "uncertain") finish(journal, call, { ...result, reason: clip(result.reason) })
  else if (call.effect === "read") finish(journal, call, { status: "failed", reason: clip(result.reason) })
  else markUncertain(journal, call, result.reason)
}
