import type { StopReason } from "../contract/Budget.js"
import { clip } from "../contract/describe.js"
import type { Extension } from "../contract/Extension.js"
import { isJson, type Json } from "../contract/Json.js"
import type { LifecycleViolation, RunFailure } from "../contract/RunFailure.js"
import { isWriting, type State } from "../lifecycle/State.js"
import { markUncertain } from "./drafts.js"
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

const NOTES_ON_FACTS: ReadonlySet<string> = new Set(["promptTokens", "callIds", "checked", "answered"])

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

/** Records a pause or an end, so that no write is left looking as if it were still going. */
export const endWith = ({ identity }: Setup, state: State, ending: Ending): Plan => ({
  drafts: [
    ...markUncertain(
      identity,
      state.length,
      state.calls.filter(isWriting),
      "the run stopped before its result was known"
    ),
    ending
  ],
  save: "now",
  next: "done"
})
