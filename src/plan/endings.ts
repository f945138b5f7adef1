import type { Draft } from "../contract/AgentEvent.js"
import type { StopReason } from "../contract/Budget.js"
import { clip } from "../contract/describe.js"
import type { Extension } from "../contract/Extension.js"
import { isJson, type Json } from "../contract/Json.js"
import type { LifecycleViolation, RunFailure } from "../contract/RunFailure.js"
import type { Identity } from "../lifecycle/ids.js"
import { isUnderWay, isWriting, type State } from "../lifecycle/State.js"
import { awaitedChildren } from "../teams/fold.js"
import { finish, markUncertain } from "./drafts.js"
import type { Ending, Fact, Plan, Setup } from "./types.js"

const MAX_KEPT_EVENT_LENGTH = 64 * 1024

export const failed = (error: RunFailure, extensions?: ReadonlyArray<Extension>): Ending => ({
  kind: "run.failed",
  data: { error },
  extensions
})

export const limited = (stopReason: StopReason): Ending => ({ kind: "run.limited", data: { stopReason } })

export const overLimit = <Name extends string>(
  limits: Readonly<Record<NoInfer<Name>, number>>,
  limit: Name,
  what: string
): Ending => failed({ _tag: "LimitExceeded", limit, message: `${what} (limits.${limit} is ${limits[limit]})` })

export const eventTooLarge = (limits: { readonly maxEventBytes: number }): Ending =>
  overLimit(limits, "maxEventBytes", "The provider sent an event that is too large")

const NOTES_ON_FACTS: ReadonlySet<string> = new Set([
  "promptTokens",
  "overfull",
  "callIds",
  "checked",
  "levels",
  "waitingSince",
  "answered"
])

/** A provider's event, without what its owner has noted on it. */
export const asSaid = (fact: Fact | undefined): unknown =>
  fact && Object.fromEntries(Object.entries(fact).filter(([key]) => !NOTES_ON_FACTS.has(key)))

/** An offending event may be anything at all, and has to be stored. */
const keepable = (event: unknown): Json => {
  try {
    const text = JSON.stringify(event) ?? String(event)
    const copy: unknown = text.length <= MAX_KEPT_EVENT_LENGTH ? JSON.parse(text) : undefined
    return isJson(copy) ? copy : clip(text, MAX_KEPT_EVENT_LENGTH)
  } catch {
    return "[an event that cannot be written as JSON]"
  }
}

export const violated = (reason: LifecycleViolation["reason"], message: string, event?: unknown): Ending =>
  failed({
    _tag: "LifecycleViolation",
    reason,
    message: clip(message),
    event: event === undefined ? event : keepable(event)
  })

/** What comes before a run's end, from `sequence` on, so that no write is left looking as if it were still going. */
export const closeCalls = (identity: Identity, state: State, sequence: number, reason: string): Array<Draft> => {
  const results = new Map(awaitedChildren(state).map(({ callId, result }) => [callId, result]))
  const open = state.calls.filter(isUnderWay)
  const known = open.flatMap((call) => {
    const result = results.get(call.callId)
    return result ? finish(state, call, result) : []
  })
  const unknown = open.filter(({ callId }) => results.get(callId) === undefined)
  return [...known, ...markUncertain(identity, sequence + known.length, unknown, reason)]
}

const STOPPED = "the run stopped before its result was known"

/** Records a pause or an end. */
export const endWith = ({ identity }: Setup, state: State, ending: Ending): Plan => {
  const first =
    ending.kind === "run.paused"
      ? markUncertain(identity, state.length, state.calls.filter(isWriting), STOPPED)
      : closeCalls(identity, state, state.length, STOPPED)
  return { drafts: [...first, ending], save: "now", next: "done" }
}
