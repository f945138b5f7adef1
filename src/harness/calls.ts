import type { Agent } from "../agent/Agent.js"
import { resultJson } from "../agent/resultJson.js"
import type * as Tool from "../agent/Tool.js"
import { WithAttachments } from "../contract/Attachment.js"
import { clip } from "../contract/describe.js"
import { isJson, type Json } from "../contract/Json.js"
import type { EffectClass, ToolResult } from "../contract/Tool.js"
import { digest } from "../lifecycle/ids.js"
import { type Call, isInDoubt, isWriting } from "../lifecycle/State.js"
import type { Ending } from "./Activation.js"
import type { Journal } from "./journal/Journal.js"
import type { ResolvedLimits } from "./settings.js"

export const callOf = (journal: Journal, callId: string): Call => {
  const call = journal.state.calls.findLast((open) => open.callId === callId)
  if (call === undefined) throw new Error(`There is no open call ${callId}`)
  return call
}

export const toolFor = <R>(agent: Agent<unknown, R>, call: Call): Tool.Tool<string, unknown, R> | undefined =>
  call.native ? undefined : agent.tools.get(call.tool)

/** Where a tool's class has changed since the call was recorded, the stricter one counts. */
export const effectOf = <R>(agent: Agent<unknown, R>, call: Call): EffectClass => {
  const classes = [call.effect, toolFor(agent, call)?.spec.effect]
  if (classes.includes("write")) return "write"
  return classes.includes("idempotent") ? "idempotent" : "read"
}

export const requesterOf = ({ state }: Journal): Tool.Requester => {
  const { tenantId, actorId, roles = [], runId, sessionId } = state.started.request
  return { tenantId, actorId, roles: [...roles], runId, sessionId }
}

export const idempotencyKeyFor = (journal: Journal, callId: string): string => digest(journal.identity, callId)

export const contextFor = (journal: Journal, callId: string): Tool.Context => {
  const { idempotencyKey = idempotencyKeyFor(journal, callId), approval } = callOf(journal, callId)
  return { callId, idempotencyKey, approvedBy: approval?.approver?.actorId, ...requesterOf(journal) }
}

/** Binds the tenant, the run and the subject, and differs each time that the same thing is asked again. */
export const pendingIdFor = (journal: Journal, ...subject: ReadonlyArray<Json>): string =>
  digest(journal.identity, journal.state.length, ...subject)

/** Where an earlier attempt may have taken effect, "failed" or "denied" could be untrue. */
export const finish = (journal: Journal, { callId, tool }: Pick<Call, "callId" | "tool">, ending: ToolResult): void => {
  const doubtful = ending.status !== "completed" && isInDoubt(journal.state, callId)
  const result: ToolResult = doubtful
    ? { status: "uncertain", reason: `an earlier attempt has no known end, and then: ${ending.reason}` }
    : ending
  journal.stage({ kind: "tool.completed", data: { callId, tool, result } })
}

export const markUncertain = (journal: Journal, { callId, tool }: Call, reason: string): void =>
  journal.stage({
    kind: "tool.uncertain",
    data: { callId, tool, pendingId: pendingIdFor(journal, "uncertain", callId), reason: clip(reason) }
  })

/** Comes before a run pauses or ends, so that no write is left looking as if it were still going. */
export const markWritesUncertain = (journal: Journal, reason: string): void => {
  for (const call of journal.state.calls.filter(isWriting)) markUncertain(journal, call, reason)
}

/** Stages a pause or an end, unless someone has asked to cancel the run, which comes first. */
export const stageEnding = (journal: Journal, ending: Ending): void => {
  const { cancelRequest } = journal.state
  markWritesUncertain(journal, "the run stopped before its result was known")
  journal.stage(cancelRequest ? { kind: "run.cancelled", data: cancelRequest } : ending)
}

/** A tool's output as a result within the limits. It throws if the output cannot be written as JSON. */
export const completedWith = (output: unknown, limits: ResolvedLimits): ToolResult => {
  if (output instanceof WithAttachments)
    return { ...completedWith(output.output, limits), attachments: output.attachments } as ToolResult
  const json = resultJson(output)
  const size = Buffer.byteLength(json)
  if (size <= limits.maxToolResultBytes) {
    const value: unknown = JSON.parse(json)
    return { status: "completed", output: isJson(value, limits.maxJsonDepth) ? value : json }
  }
  const bytes = Buffer.from(typeof output === "string" ? output : json).subarray(0, limits.maxToolResultBytes)
  // As a stream, the decoder holds back a character that the cut has split.
  const kept = new TextDecoder().decode(bytes, { stream: true })
  const marker = `[cut: the result had ${size} bytes, and the limit is ${limits.maxToolResultBytes}]`
  return { status: "completed", output: `${kept}\n${marker}`, truncated: true }
}
