import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Predicate from "effect/Predicate"
import type { Agent } from "../../agent/Agent.js"
import { resultJson } from "../../agent/resultJson.js"
import { requesterOf } from "../../agent/services.js"
import type * as Tool from "../../agent/Tool.js"
import { WithAttachments } from "../../contract/Attachment.js"
import { describeError, describeToolError } from "../../contract/describe.js"
import { logFailure } from "../../contract/logFailure.js"
import type { ToolResult } from "../../contract/Tool.js"
import { idempotencyKeyOf } from "../../lifecycle/ids.js"
import { type Call, inputOf } from "../../lifecycle/State.js"
import { completedWith, cutText, mostToRead } from "../../plan/results.js"
import type { Limits, Ruling } from "../../plan/types.js"
import { Vouched, vouching } from "../../trust/vouching.js"
import { heapRoom } from "../../wire/Room.js"
import type { Journal } from "../journal/Journal.js"

/** Nothing for a native call, even of a tool with the name of one of ours. */
export const toolFor = <R>(agent: Agent<unknown, R>, call: Call): Tool.Tool<string, unknown, R> | undefined =>
  call.native ? undefined : agent.tools.get(call.tool)

const contextFor = (journal: Journal, call: Call): Tool.Context => ({
  callId: call.callId,
  idempotencyKey: idempotencyKeyOf(journal.identity, call),
  approvedBy: call.approval?.approver?.actorId,
  ...requesterOf(journal.state.started.request)
})

export const timeoutOf = <R>(agent: Agent<unknown, R>, { env }: Journal, call: Call): number =>
  toolFor(agent, call)?.timeoutMillis ?? env.limits.toolTimeout

const isRejected = (error: unknown): boolean => Predicate.isTagged(error, "ToolRejected")

/** `Tool.Rejected` is the tool's answer, and all that there is to say of it is in the journal. */
const isNoFault = (cause: Cause.Cause<unknown>): boolean =>
  [...Cause.failures(cause), ...Cause.defects(cause)].every(isRejected)

/** The model gets a masked message, and the logger the whole Cause. */
const logged = <A, R>(what: string, work: () => Effect.Effect<A, unknown, R>): Effect.Effect<A, unknown, R> =>
  Effect.catchAllCause(Effect.suspend(work), (cause) =>
    Effect.zipRight(isNoFault(cause) ? Effect.void : logFailure(`${what} failed`, cause), Effect.failCause(cause))
  )

export const runTool = <R>(
  agent: Agent<unknown, R>,
  journal: Journal,
  call: Call,
  { value: input, token }: Ruling
): Effect.Effect<unknown, unknown, R> => {
  const context = { ...contextFor(journal, call), ...(token && { callbackToken: token.secret }) }
  const tool = toolFor(agent, call)
  const run = logged(
    `The tool ${call.tool}`,
    () => tool?.run(input, context) ?? Effect.dieMessage("It is not ours to run")
  )
  // A waiting tool's result comes with its callback.
  return tool?.vouches && !token ? Effect.flatMap(run, (output) => vouching(tool, output)) : run
}

const completed = (value: unknown, limits: Limits): ToolResult => {
  if (value instanceof Vouched) return value.mark(completed(value.output, limits), limits.maxToolResultBytes)
  const { output, attachments } = value instanceof WithAttachments ? value : { output: value, attachments: undefined }
  try {
    // A result is copied several times on its way to the store, so the heap bounds it whatever the limit.
    const maxToolResultBytes = Math.min(limits.maxToolResultBytes, Math.floor(heapRoom.capacity / 2))
    return (
      (attachments ? undefined : cutText(output, maxToolResultBytes)) ??
      completedWith(resultJson(output, mostToRead(maxToolResultBytes)), { ...limits, maxToolResultBytes }, attachments)
    )
  } catch (error) {
    return {
      status: "completed",
      output: `[the tool finished, but its output cannot be written as JSON: ${describeError(error)}]`,
      truncated: true
    }
  }
}

/** From a tool's exit, or from why it has none. "uncertain" stands for every failure but a rejection. */
export const resultOf = (
  end: Exit.Exit<unknown, unknown> | string,
  limits: Limits,
  rejects: ReadonlyArray<string> = []
): ToolResult => {
  if (typeof end === "string") return { status: "uncertain", reason: end }
  if (Exit.isSuccess(end)) return completed(end.value, limits)
  const failures = Cause.failures(end.cause)
  const errors = [...failures, ...Cause.defects(end.cause)]
  if (errors.length === 0) return { status: "uncertain", reason: "the tool interrupted itself" }
  const isRejection = (error: unknown, index: number): boolean =>
    isRejected(error) || (index < failures.length && rejects.some((tag) => Predicate.isTagged(error, tag)))
  const other = errors.findIndex((error, index) => !isRejection(error, index))
  return { status: other === -1 ? "failed" : "uncertain", reason: describeToolError(errors[Math.max(other, 0)]) }
}

/** Asks the tool whether an uncertain write took effect, and gives its result if it did. */
export const reconcile = <R>(
  agent: Agent<unknown, R>,
  journal: Journal,
  call: Call
): Effect.Effect<ToolResult | null, never, R> => {
  const tool = toolFor(agent, call)
  const ask = tool?.reconcile?.bind(tool)
  if (tool === undefined || ask === undefined) return Effect.succeed(null)
  const context = contextFor(journal, call)
  return logged(`The reconcile of ${call.tool}`, () =>
    Effect.flatMap(tool.check(inputOf(call)), ({ value }) => ask(value, context))
  ).pipe(
    Effect.flatMap((answer) => {
      const { limits } = journal.env
      if (answer === "done")
        return Effect.succeed(completed("Done. This was confirmed afterwards, so there is no output.", limits))
      if (answer === "unknown" || answer.status !== "done") return Effect.succeed(null)
      return Effect.map(vouching(tool, answer.output), (output) => completed(output, limits))
    }),
    Effect.annotateLogs("callId", call.callId),
    Effect.disconnect,
    Effect.timeout(timeoutOf(agent, journal, call)),
    Effect.catchAllCause(() => Effect.succeed(null))
  )
}
