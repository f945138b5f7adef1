import type * as Duration from "effect/Duration"
import { defining } from "../contract/checks.js"
import { isPlainObject } from "../contract/Json.js"
import type { EffectClass } from "../contract/Tool.js"
import type { RunUsage } from "../contract/Usage.js"
import type { AskOrigins } from "../trust/contract.js"
import { readDecision } from "./decision.js"
import type { Work } from "./definition.js"
import type { Requester } from "./Tool.js"

export interface AskOptions {
  /** Shown to the approver. */
  readonly reason: string
  /** The approver needs one of these. */
  readonly roles?: ReadonlyArray<string> | undefined
  /** Lets the requester approve their own call. */
  readonly allowSelfApproval?: boolean | undefined
  /** How long the ask can be answered. After that the call is denied. */
  readonly expiresIn?: Duration.DurationInput | undefined
  /** How many different people have to approve. One rejection is final. */
  readonly approvers?: number | undefined
  /** The fields that an approver may change. A path such as `lines.cents` walks through lists. */
  readonly editable?: ReadonlyArray<string> | undefined
  /** Roles that may answer as well, once the ask has waited so long. */
  readonly escalate?:
    | ReadonlyArray<{ readonly after: Duration.DurationInput; readonly roles: ReadonlyArray<string> }>
    | undefined
}

export type Decision =
  | { readonly verdict: "allow"; readonly reason?: string | undefined }
  | { readonly verdict: "deny"; readonly reason: string }
  | ({ readonly verdict: "ask" } & AskOptions)

export interface Call<Input> extends Requester {
  readonly tool: string
  readonly effect: EffectClass
  readonly input: Input
  readonly usage: RunUsage
  /** Where the values at a path of the input came from. What a rule asks is recorded with its decision. */
  readonly origins: AskOrigins
}

/** A rule may be asked more than once about one call, so it should change nothing. One that fails denies. */
export type Rule<Input, R = never> = Decision | ((call: Call<Input>) => Decision | Work<Decision, R>)

export const allow: Decision = { verdict: "allow" }

const checked = (decision: Decision): Decision => {
  defining(`Policy.${decision.verdict}`, () => readDecision(decision))
  return decision
}

/** The reason goes back to the model. */
export const deny = (why: string | { readonly reason: string }): Decision =>
  typeof why === "string"
    ? { verdict: "deny", reason: why }
    : // An error with a `reason` will do, and its other fields are no terms.
      checked({ ...(isPlainObject(why) && why), verdict: "deny", reason: why.reason })

export const ask = (why: string | AskOptions): Decision =>
  typeof why === "string" ? { verdict: "ask", reason: why } : checked({ ...why, verdict: "ask" })
