import { isDeepStrictEqual } from "node:util"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Predicate from "effect/Predicate"
import type { Agent } from "../../agent/Agent.js"
import type { Checked } from "../../agent/definition.js"
import { judge } from "../../agent/judge.js"
import type * as Policy from "../../agent/Policy.js"
import { resultJson } from "../../agent/resultJson.js"
import { requesterOf } from "../../agent/services.js"
import type * as Tool from "../../agent/Tool.js"
import { WithAttachments } from "../../contract/Attachment.js"
import { describeError, describeToolError } from "../../contract/describe.js"
import { isJson, type Json } from "../../contract/Json.js"
import { logFailure } from "../../contract/logFailure.js"
import type { EffectClass, ToolResult } from "../../contract/Tool.js"
import { idempotencyKeyOf } from "../../lifecycle/ids.js"
import { type Call, inputOf } from "../../lifecycle/State.js"
import { completedWith, cutText, mostToRead } from "../../plan/results.js"
import type { Limits, Ruling } from "../../plan/types.js"
import type { AskOrigins } from "../../trust/contract.js"
import { Vouched, vouching } from "../../trust/vouching.js"
import { heapRoom } from "../../wire/Room.js"
import type { Journal } from "../journal/Journal.js"
import { andThen } from "./atOnce.js"
import { withOrigins } from "./provenance.js"

const toolFor = <R>(agent: Agent<unknown, R>, call: Call): Tool.Tool<string, unknown, R> | undefined =>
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

const checkInput = <R>(agent: Agent<unknown, R>, call: Call, json: Json): Effect.Effect<Checked<unknown>, string> => {
  if (call.native) return Effect.succeed({ value: structuredClone(json), json })
  const tool = agent.tools.get(call.tool)
  if (tool === undefined) return Effect.fail(`there is no tool named ${call.tool}`)
  return andThen(
    tool.check(json),
    (checked) => (isJson(checked.json) ? Effect.succeed(checked) : Effect.fail("the input has no JSON form")),
    (fault) => Effect.fail(`the input is not valid: ${fault}`)
  )
}

/**
 * The input for a rule, a quota or `describe`: its own, so that it cannot change what runs. Where the schema gives
 * another value each time, it gets the one that runs.
 */
export const inputFor = <R>(
  agent: Agent<unknown, R>,
  call: Call,
  { json, value }: Checked<unknown>
): Effect.Effect<unknown, string> =>
  andThen(checkInput(agent, call, json), (again) =>
    Effect.succeed(isDeepStrictEqual(again.value, value) ? again.value : value)
  )

/** A rule gets copies, so that it cannot change what runs or what has been spent. */
export const factsAbout = (
  { state }: Journal,
  call: Call,
  effect: EffectClass
): Omit<Policy.Call<unknown>, "input" | "origins"> => {
  const usage = { ...state.usage, unanswered: { ...state.usage.unanswered } }
  return { tool: call.tool, effect, usage, ...requesterOf(state.started.request) }
}

/** The input for the tool, and what policy says of it; or what is wrong with the input. */
export const examine = <R>(
  agent: Agent<unknown, R>,
  journal: Journal,
  call: Call,
  effect: EffectClass
): Effect.Effect<Ruling, string, R> => {
  const rule = (call.native ? agent.nativePolicy : agent.policy).get(call.tool)
  const ruling = (input: unknown, origins: AskOrigins) =>
    judge(rule, { input, origins, ...factsAbout(journal, call, effect) }, journal.env.limits.ruleTimeout, call.callId)
  return andThen(checkInput(agent, call, inputOf(call)), (checked) =>
    andThen(
      typeof rule === "function"
        ? withOrigins(journal, { tool: call.tool, input: checked.json, tools: agent.tools }, (origins) =>
            andThen(inputFor(agent, call, checked), (value) => ruling(value, origins))
          )
        : ruling(checked.value, () => []),
      (verdict) => Effect.succeed({ verdict, ...checked })
    )
  )
}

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
