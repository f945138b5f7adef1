import * as Either from "effect/Either"
import type { Draft } from "../contract/AgentEvent.js"
import { clip } from "../contract/describe.js"
import { type Identity, pendingIdOf } from "../lifecycle/ids.js"
import type { Call, State } from "../lifecycle/State.js"
import { finish, markUncertain, timeAfter } from "../plan/drafts.js"
import type { Known, Plan, Role, Ruling } from "../plan/types.js"

type Waits = Extract<Role, { readonly expiresInMillis: unknown }>

/** Follows the call's `tool.started`. */
export const openWait = (
  identity: Identity,
  state: State,
  call: Call,
  role: Waits,
  ruling: Ruling,
  now: number
): Draft => {
  const { callId, tool } = call
  const { kind, expiresInMillis } = role
  const pendingId = pendingIdOf(identity, state.length, kind, callId)
  const asked = kind === "question" ? (ruling.json as { readonly question: string }) : undefined
  const expiresAt = timeAfter(now, expiresInMillis)
  const outputSchema = role.outputSchema && Either.getOrElse(Either.try(role.outputSchema), () => ({}))
  return {
    kind: "wait.opened",
    data: { callId, tool, pendingId, kind, asked, tokenHash: ruling.token?.hash, outputSchema, expiresAt }
  }
}

/** Makes the first answer that has come the result of its call, or waits for another if it does not fit. */
export const takeAnswer = (state: State, known: Known): Plan | undefined => {
  for (const call of state.calls) {
    const { callId, tool, stage, wait } = call
    if (stage._tag !== "Answered" || wait === undefined) continue
    const accepted = known.accepted.get(stage.sequence)
    if (accepted === undefined) return { next: { _tag: "Accept", callId } }
    const end = Either.match(accepted.result, {
      onLeft: (fault): Draft => ({
        kind: "wait.reopened",
        data: { callId, tool, pendingId: wait.pendingId, reason: clip(fault) }
      }),
      onRight: (result) => finish(state, call, result)
    })
    return { drafts: accepted.guarded ? [{ kind: "guard.decided", data: accepted.guarded }, end] : [end] }
  }
  return undefined
}

/** A job that has not called back may still have done its work. `sequence` is the place of the first draft. */
export const expireWait = (identity: Identity, state: State, sequence: number, call: Call): Array<Draft> => {
  const { callId, tool, wait } = call
  if (wait === undefined) return []
  const reason = wait.kind === "question" ? "the user did not answer in time" : "its result did not come in time"
  const end =
    call.effect === "read"
      ? [finish(state, call, { status: "failed", reason })]
      : markUncertain(identity, sequence + 1, [call], reason)
  return [{ kind: "wait.expired", data: { callId, tool, pendingId: wait.pendingId } }, ...end]
}
