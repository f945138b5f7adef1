import * as Schema from "effect/Schema"
import { event } from "../contract/event.js"
import { call, optionalText, optionalTexts, text } from "../contract/fields.js"
import { Json } from "../contract/Json.js"

/** The model is told the `reason` for a rejection, and never the `note`. */
export const answerToAsk = {
  ...call,
  pendingId: text,
  actorId: text,
  roles: optionalTexts,
  reason: optionalText,
  note: optionalText
}

export const approvalEvents = [
  /** One yes of several. The last one shares its append with `approval.decided`. */
  event("approval.voted", answerToAsk),
  /** A yes to another input. Earlier votes lapse, and policy speaks again. */
  event("approval.edited", { ...answerToAsk, input: Json }),
  /** Only gives notice. Who may answer follows from the terms and the time. */
  event("approval.escalated", { pendingId: text, tool: text, tier: Schema.Int, roles: Schema.Array(text) })
] as const

/** A yes to a call's present input. */
export interface Vote {
  readonly actorId: string
  readonly roles?: ReadonlyArray<string> | undefined
  readonly at: string
  /** For how many milliseconds the ask had waited, which decides what escalation allowed. */
  readonly waited: number
  /** The roles that it had waited for. Nothing means anyone. */
  readonly waitedFor?: ReadonlyArray<string> | undefined
  /** What the ask said that a yes allows. */
  readonly covers?: ReadonlyArray<string> | undefined
}
