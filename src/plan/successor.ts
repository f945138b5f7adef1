import { asTold } from "../approvals/fold.js"
import type { AgentEvent, DataOf, Draft } from "../contract/AgentEvent.js"
import type { Json } from "../contract/Json.js"
import { isCutOff, type Message } from "../contract/Message.js"
import type { ApprovalTerms, ToolResult } from "../contract/Tool.js"
import { callsIn } from "../lifecycle/auditedCalls.js"
import { digest } from "../lifecycle/digest.js"
import { callIdAt, type Identity } from "../lifecycle/ids.js"
import { withLateAnswers } from "../lifecycle/lateAnswers.js"
import { uncertainOf } from "../lifecycle/pending.js"
import { type Call, inputOf, type State } from "../lifecycle/State.js"
import { transcriptOf } from "../lifecycle/transcript.js"
import { takesOfCall } from "../quotas/fold.js"
import { markUncertain } from "./drafts.js"

/** A run that has failed or was limited. */
interface Ended {
  readonly state: State
  readonly events: ReadonlyArray<AgentEvent>
  readonly identity: Identity
}

/** What a successor's first append holds besides its request. */
interface Inheritance extends Pick<NonNullable<DataOf<"run.started">["continues"]>, "transcript" | "writes"> {
  /** They follow its start. */
  readonly drafts: ReadonlyArray<Draft>
}

/** It comes from the run alone, so that racing callers make one successor. */
export const successorIdOf = ({ hash }: Identity): string => `retry-${digest(hash, "successor")}`

export const writeDigest = (tool: string, input: Json): string => digest(tool, input)

/** A call's latest ask, in this run or in one that it continues. */
export const lastAsk = (
  events: ReadonlyArray<AgentEvent>,
  callId: string
): { readonly terms: ApprovalTerms; readonly since: string } | undefined =>
  events
    .flatMap(({ kind, data, occurredAt: since }) =>
      (kind === "approval.requested" || kind === "tool.inherited") && data.callId === callId && data.terms
        ? { terms: data.terms, since }
        : []
    )
    .at(-1)

/** Both as proposed and as run, since a schema's defaults may differ each time. */
export const writeDigestsOf = ({ state, events }: Pick<Ended, "state" | "events">): Array<string> => {
  const proposed = new Map(
    events.flatMap(({ kind, data }) => (kind === "tool.proposed" ? [[data.callId, data.input] as const] : []))
  )
  const inDoubt = new Set(uncertainOf(state).map(({ callId }) => callId))
  const own = callsIn(events)
    .filter(
      ({ callId, effect, result }) => effect !== "read" && (result?.status === "completed" || inDoubt.has(callId))
    )
    .flatMap(({ callId, tool, input }) => [input, proposed.get(callId) ?? input].map((form) => writeDigest(tool, form)))
  const below = events.flatMap(({ kind, data }) => (kind === "child.ended" ? data.writeDigests : []))
  return [...new Set([...(state.started.continues?.writes ?? []), ...own, ...below])]
}

/** The conversation to go on with, and the recorded calls of its last response if that still lacks a result. */
const conversationOf = ({ state, events }: Ended): { transcript: Array<Message>; open: ReadonlyArray<Call> } => {
  const transcript = transcriptOf(events).slice(1)
  const place = transcript.length - (transcript.at(-1)?.role === "tool" ? 2 : 1)
  const response = transcript[place]
  const cameAnswered = place + 1 < (state.started.continues?.transcript.length ?? 0)
  if (response?.role !== "assistant" || cameAnswered) return { transcript, open: [] }
  // Nothing ran from a response that was cut off, so the model is simply asked again.
  if (isCutOff(response.finishReason ?? "stop")) return { transcript: transcript.slice(0, place), open: [] }
  const ids = response.content.flatMap((part) => (part.type === "tool-call" ? [part.id] : []))
  const calls = state.calls.filter((call) => !call.nested && ids.includes(call.providerCallId))
  const isAnswered = calls.filter(({ stage }) => stage._tag === "Finished").length >= ids.length
  return isAnswered ? { transcript, open: [] } : { transcript: transcript.slice(0, place + 1), open: calls }
}

const resultOf = ({ callId, stage }: Call, events: ReadonlyArray<AgentEvent>): ToolResult | undefined => {
  if (stage._tag === "Refused") return { status: "denied", reason: stage.reason }
  if (stage._tag !== "Finished") return undefined
  if (stage.result.status !== "uncertain") return stage.result
  const completions = withLateAnswers(events).filter((event) => event.kind === "tool.completed")
  const completion = completions.find(({ data }) => data.callId === callId)
  return completion && asTold(completion.data)
}

/** Finished calls keep their results, attempted ones their keys, and every uncertain write is pending from the start. */
export const inheritanceOf = (ended: Ended): Inheritance => {
  const { state, events, identity } = ended
  const { transcript, open } = conversationOf(ended)
  const doubts = new Map(uncertainOf(state).map((doubt) => [doubt.callId, doubt]))
  // A write of an earlier turn is no part of the open one, as a subagent's is not.
  const earlier = events.flatMap(({ kind, data }) =>
    kind === "tool.proposed" && doubts.has(data.callId) && !open.some(({ callId }) => callId === data.callId)
      ? [{ ...data, nested: true }]
      : []
  )
  const drafts: Array<Draft> = []
  for (const [index, old] of [...open, ...earlier].entries()) {
    const { tool, providerCallId, input, effect, native, nested } = old
    const call = { callId: callIdAt(index + 1), tool }
    const doubt = doubts.get(old.callId)
    const terms = lastAsk(events, old.callId)?.terms
    const result = !doubt && "stage" in old ? resultOf(old, events) : undefined
    const attempt =
      doubt ?? ("stage" in old && result && old.idempotencyKey ? { ...old, input: inputOf(old) } : undefined)
    drafts.push({
      kind: "tool.proposed",
      data: {
        ...call,
        providerCallId,
        input,
        effect: doubt && effect !== "idempotent" ? "write" : effect,
        native,
        nested
      }
    })
    if (!terms && !result && !attempt) continue
    const takes = doubt && takesOfCall(events, old.callId)
    // An approval binds one run, but a correction stands.
    const edit = "stage" in old && old.editedBy !== undefined && { editedBy: old.editedBy, input: inputOf(old) }
    drafts.push({
      kind: "tool.inherited",
      data: { ...call, terms, idempotencyKey: attempt?.idempotencyKey, input: attempt?.input, ...edit, takes, result }
    })
    if (doubt) drafts.push(...markUncertain(identity, state.length + drafts.length, [call], doubt.reason))
  }
  return { transcript, writes: writeDigestsOf(ended), drafts }
}
