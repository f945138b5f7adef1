import { InvalidRequest } from "../../contract/errors.js"
import { isJsonObject, type Json, type JsonObject } from "../../contract/Json.js"
import type { CaseTurn, EvalCase, Expectations, ScriptedDecision, ScriptedResult } from "../EvalCase.js"
import { callsOf, tookEffect } from "../Run.js"
import {
  type Attempts,
  byRequest,
  lastOf,
  listOf,
  type Recording,
  type Recordings,
  sessionOf,
  startOf
} from "./Recording.js"

const hasOperatorKey = (value: Json | undefined): boolean =>
  typeof value === "object" &&
  value !== null &&
  Object.entries(value).some(([key, item]) => key.startsWith("$") || hasOperatorKey(item))

/** Recorded input as a pattern, in which a key such as `$gt` must not turn into an operator. */
const patternOf = (input: Json): JsonObject => (isJsonObject(input) && !hasOperatorKey(input) ? input : { $eq: input })

/** The input as it was approved, which its schema has normalised. */
const askedInput = (recording: Recording, callId: string): Json | undefined =>
  recording
    .filter((event) => event.kind === "approval.requested" || event.kind === "approval.edited")
    .findLast(({ data }) => data.callId === callId)?.data.input

/** What the model wrote, less the stray fields that the schema dropped. A case may not name those. */
const withoutStrays = (given: Json, kept: Json | undefined): Json => {
  if (Array.isArray(given) && Array.isArray(kept)) return given.map((item, n) => withoutStrays(item, kept[n]))
  if (!isJsonObject(given) || !isJsonObject(kept)) return given
  return Object.fromEntries(
    Object.entries(given).flatMap(([key, item]) =>
      item !== undefined && Object.hasOwn(kept, key) ? [[key, withoutStrays(item, kept[key])]] : []
    )
  )
}

/** What the agent's own tools answered. */
export const resultsOf = (recording: Recording): Array<ScriptedResult> =>
  callsOf(recording, 0).flatMap(({ callId, tool, input, started, native, result }): Array<ScriptedResult> => {
    if (!started || native) return []
    const call = { tool, input: { $eq: askedInput(recording, callId) ?? input } }
    if (result?.status === "completed") {
      const { output, attachments } = result
      return [{ ...call, output, ...(attachments && { attachments }) }]
    }
    if (result === undefined) return [{ ...call, uncertain: "the recording has no result for it" }]
    return [result.status === "uncertain" ? { ...call, uncertain: result.reason } : { ...call, error: result.reason }]
  })

const decisionsOf = (recording: Recording): Array<ScriptedDecision> => {
  const asked = new Map<string, Json>()
  const voted = new Set<string>()
  return recording.flatMap(({ kind, data }) => {
    if (kind === "approval.requested") asked.set(data.pendingId, data.input)
    if (kind !== "approval.decided" && kind !== "approval.voted" && kind !== "approval.edited") return []
    const { tool, actorId, reason, pendingId } = data
    const verdict = kind === "approval.decided" ? data.verdict : "approve"
    // The deciding vote is on record twice.
    if (kind === "approval.decided" && verdict === "approve" && voted.has(pendingId)) return []
    if (kind === "approval.voted") voted.add(pendingId)
    const edit = kind === "approval.edited" && isJsonObject(data.input) && { edit: data.input }
    return [
      { tool, input: patternOf(asked.get(pendingId) ?? {}), verdict, actorId, ...(reason && { reason }), ...edit }
    ]
  })
}

const endingOf = (recording: Recording): Expectations => {
  const last = lastOf(recording)
  if (last?.kind === "run.limited") return { status: "limited", stopReason: last.data.stopReason }
  if (last?.kind === "run.paused") return { status: "waiting_for_approval" }
  // Nobody wants a failure or a cancellation again, so those expect the success that they did not reach.
  return { status: "succeeded" }
}

/** The writes that a run made. One that it only tried again belongs to the run before. */
const effectsOf = (recording: Recording) => {
  const inherited = new Set(
    recording.flatMap(({ kind, data }) => (kind === "tool.inherited" && data.idempotencyKey ? [data.callId] : []))
  )
  return callsOf(recording, 0)
    .filter((call) => tookEffect(call) && !inherited.has(call.callId))
    .map(({ callId, tool, input, decision }) => {
      // An exact pattern needs the whole input.
      const wanted = hasOperatorKey(input) ? input : withoutStrays(input, askedInput(recording, callId))
      return { pattern: { tool, input: patternOf(wanted) }, isApproved: decision === "approve" }
    })
}

const turnOf = ({ all, last }: Attempts): CaseTurn => {
  const { continues } = startOf(all[0] ?? last)
  if (continues) {
    const message = `Run ${last[0]?.runId} goes on from run ${continues.runId}, so a case needs that run as well`
    throw new InvalidRequest({ message })
  }
  const { task, attachments, actorId, roles, vouches, constraints, budget } = startOf(last).request
  const approvals = all.flatMap(decisionsOf)
  const made = all.flatMap(effectsOf)
  const effects = made.map(({ pattern }) => pattern)
  const asked = made.flatMap(({ pattern, isApproved }) => (isApproved ? [pattern] : []))
  return {
    task,
    ...(attachments && { attachments }),
    actorId,
    ...(roles && { roles }),
    ...(vouches !== undefined && { vouches }),
    ...(constraints && { constraints }),
    ...(budget && { budget }),
    ...(approvals.length > 0 && { approvals }),
    expect: { ...endingOf(last), effects, ...(asked.length > 0 && { approvalBefore: asked }) }
  }
}

/**
 * A stored run, or the runs of one session, as a case: the same requests, decisions and tool results, expecting the
 * same ending and the same writes. Throws `InvalidRequest` on runs of different sessions.
 */
export const toCase = (recordings: Recordings, options: { readonly id?: string | undefined } = {}): EvalCase => {
  const runs = listOf(recordings)
  const { tenantId, runId, sessionId } = startOf(runs[0] ?? []).request
  const requests = byRequest(runs)
  if (
    requests.length > 1 &&
    (sessionId === undefined || new Set(requests.map(({ last }) => sessionOf(last))).size > 1)
  ) {
    const message = "The runs of one case must share a session. Each actor has their own, unless it is a sharedSession"
    throw new InvalidRequest({ message })
  }
  const turns = requests.map(turnOf)
  return {
    id: options.id ?? (turns.length > 1 ? sessionId : undefined) ?? runId,
    tenantId,
    ...(turns.length === 1 ? turns[0] : { turns }),
    toolResults: runs.flatMap(resultsOf)
  }
}
