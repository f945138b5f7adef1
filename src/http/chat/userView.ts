import * as Struct from "effect/Struct"
import type { Principal } from "../../app/Authenticator.js"
import type { AgentEvent, DataOf, Draft, RecordedRequest } from "../../contract/AgentEvent.js"
import type { OutputPart } from "../../contract/Message.js"
import type { RunFailure } from "../../contract/RunFailure.js"
import type { ToolResult } from "../../contract/Tool.js"
import type { RunUsage } from "../../contract/Usage.js"
import { fateOfSettled } from "../../guards/fold.js"
import { pendingForUser, REASONS, termsForUser } from "./userPending.js"

// What an end user may see of their own run. Each field is named, so that nothing new is shown until it is added here.

/** Without their files, which each of their streams would otherwise hold a copy of. */
export const requestForUser = (request: RecordedRequest): RecordedRequest => {
  const { runId, tenantId, actorId, task, sessionId, replaces } = request
  return { runId, tenantId, actorId, task, sessionId, replaces }
}

const modelFailure = {
  _tag: "ModelError",
  reason: "unknown",
  message: "The assistant could not answer",
  retryable: false
} as const

export const failureForUser = (error: RunFailure): RunFailure =>
  error._tag === "GuardStopped"
    ? { _tag: error._tag, subject: error.subject, message: "The assistant cannot help with that" }
    : modelFailure

export const usageForUser = (usage: RunUsage): RunUsage => ({
  ...Struct.omit(usage, "costUsd", "costPartial"),
  unanswered: { inputTokens: 0, costUsd: 0 }
})

const resultForUser = (result: ToolResult, isSettled: boolean): ToolResult =>
  result.status === "completed"
    ? { status: "completed", output: isSettled ? "Done" : result.output }
    : { status: result.status, reason: REASONS[result.status] }

/** Reasoning is left out, since it quotes the instructions freely. */
const partsForUser = (parts: ReadonlyArray<OutputPart>): Array<OutputPart> =>
  parts.flatMap((part): Array<OutputPart> => {
    if (part.type === "tool-call") return [{ type: part.type, id: part.id, name: part.name, input: part.input }]
    return part.type === "text" || part.type === "refusal" ? [{ type: part.type, text: part.text }] : []
  })

const startForUser = ({ request, agent }: DataOf<"run.started">): DataOf<"run.started"> => ({
  request: requestForUser(request),
  agent,
  instructions: "",
  tools: [],
  budget: {},
  manifest: { manifestVersion: 1, provider: "hidden", adapterVersion: "", capabilities: [], extensions: {} }
})

const emptied = (event: AgentEvent): AgentEvent =>
  event.kind === "model.completed"
    ? { ...event, data: { ...event.data, output: [], finishReason: "content-filter" } }
    : event

type AboutCall = Extract<AgentEvent, { readonly data: { readonly callId: string } }>

const isAboutCall = (event: AgentEvent): event is AboutCall => "callId" in event.data

/** Takes a run's events from the first, in order, and gives those that its requester is shown, as they are shown. */
export const makeUserView = (user: Principal): ((event: AgentEvent) => ReadonlyArray<AgentEvent>) => {
  const shownSteps = new Set<number>()
  const shownCalls = new Set<string>()
  const settledCalls = new Set<string>()
  const own = (actorId: string | undefined): string => (actorId === user.actorId ? actorId : "")

  const aboutCall = ({ kind, data }: AboutCall): Draft | undefined => {
    const call = { callId: data.callId, tool: data.tool }
    if (kind === "tool.proposed" && !data.nested) shownCalls.add(data.callId)
    if (kind === "approval.requested" && data.terms.allowSelfApproval) shownCalls.add(data.callId)
    if (kind === "effect.settled" && data.resolution === "done" && data.actorId) settledCalls.add(data.callId)
    if (!shownCalls.has(data.callId)) return undefined
    switch (kind) {
      case "tool.proposed":
        return { kind, data: { ...call, providerCallId: data.providerCallId, input: data.input } }
      case "tool.inherited":
        return data.result && { kind, data: { ...call, result: resultForUser(data.result, true) } }
      case "approval.requested":
        return {
          kind,
          data: { ...call, pendingId: data.pendingId, input: data.input, ...termsForUser(user, data), toolDigest: "" }
        }
      case "approval.decided":
        return { kind, data: { ...call, pendingId: data.pendingId, verdict: data.verdict, actorId: own(data.actorId) } }
      case "tool.started":
        return { kind, data: { ...call, effect: data.effect } }
      case "tool.completed":
        return {
          kind,
          data: { ...call, result: resultForUser(data.result, settledCalls.has(data.callId)), edited: data.edited }
        }
      case "tool.uncertain":
        return { kind, data: { ...call, pendingId: data.pendingId, reason: REASONS.uncertain } }
      case "wait.opened":
        return { kind, data: { ...call, pendingId: data.pendingId, kind: data.kind, expiresAt: data.expiresAt } }
      case "wait.answered":
        return data.actorId === user.actorId ? { kind, data } : undefined
      case "child.waiting": {
        const pending = data.pending.map((entry) => pendingForUser(user, entry))
        return { kind, data: { ...call, runId: data.runId, head: data.head, usage: usageForUser(data.usage), pending } }
      }
      default:
        return undefined
    }
  }

  const aboutRun = ({ kind, data }: AgentEvent): Draft | undefined => {
    switch (kind) {
      case "run.started":
        return { kind, data: startForUser(data) }
      case "model.started":
        if (data.nested) return undefined
        shownSteps.add(data.step)
        return { kind, data: { step: data.step, estimate: { inputTokens: 0 } } }
      case "model.completed": {
        const { step, finishReason, usage, output } = data
        if (!shownSteps.delete(step)) return undefined
        return { kind, data: { step, finishReason, usage, output: partsForUser(output) } }
      }
      case "model.failed":
        return shownSteps.delete(data.step) ? { kind, data: { step: data.step, error: modelFailure } } : undefined
      case "message.received":
        return { kind, data }
      case "message.delivered":
        return { kind, data }
      case "run.resumed":
        return { kind, data: { actorId: "" } }
      case "run.paused":
        return { kind, data: {} }
      case "run.completed":
        return { kind, data: { output: data.output } }
      case "run.failed":
        return { kind, data: { error: failureForUser(data.error) } }
      case "run.cancelled":
        return { kind, data: {} }
      case "run.limited":
        return { kind, data }
      default:
        return undefined
    }
  }

  const shown = (event: AgentEvent): Array<AgentEvent> => {
    const { runId, sequence, occurredAt } = event
    const draft = isAboutCall(event) ? aboutCall(event) : aboutRun(event)
    return draft ? [{ runId, sequence, occurredAt, ...draft }] : []
  }

  /** A settled response that no guard has seen yet, and what has followed it. */
  const held: Array<AgentEvent> = []
  return (event) => {
    const isHeld = held.length > 0 || (event.kind === "model.completed" && event.data.settledBy !== undefined)
    if (!isHeld) return shown(event)
    held.push(event)
    const fate = fateOfSettled(event)
    return fate === undefined ? [] : held.splice(0).flatMap((each) => shown(fate === "stop" ? emptied(each) : each))
  }
}
