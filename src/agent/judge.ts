import * as Cause from "effect/Cause"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { DurationInput } from "../contract/Budget.js"
import { clip, describeError } from "../contract/describe.js"
import { Id } from "../contract/Identity.js"
import { asEffect } from "./definition.js"
import type { AskOptions, Call, Rule } from "./Policy.js"

export interface Ruling extends Partial<AskOptions> {
  readonly verdict: "allow" | "deny" | "ask"
  readonly rule: string
}

// Strict, because a misspelt `roles` would let anyone approve.
const decodeDecision = Schema.decodeUnknownEither(
  Schema.Struct({
    verdict: Schema.Literal("allow", "deny", "ask"),
    reason: Schema.optional(Schema.String),
    roles: Schema.optional(Schema.NonEmptyArray(Id)),
    allowSelfApproval: Schema.optional(Schema.Boolean),
    expiresIn: Schema.optional(DurationInput)
  }),
  { onExcessProperty: "error" }
)

/** What policy says about a call with valid input. It fails closed. */
export const judge = <R>(
  rule: Rule<unknown, R> | undefined,
  call: Call<unknown>,
  timeout: Duration.DurationInput,
  /** Runs beside a rule that does not answer at once, and is interrupted when it has. */
  meanwhile: Effect.Effect<unknown> = Effect.void
): Effect.Effect<Ruling, never, R> => {
  if (rule === undefined) {
    return Effect.succeed(
      call.effect === "read"
        ? { verdict: "allow", rule: "default:read" }
        : {
            verdict: "ask",
            rule: `default:${call.effect}`,
            reason: `${call.tool} makes a change, and no rule allows it`
          }
    )
  }
  const broken = (error: unknown): Ruling => ({
    verdict: "deny",
    rule: call.tool,
    reason: `the policy rule failed: ${describeError(error)}`
  })
  const ruling = (answer: unknown): Ruling =>
    Either.match(decodeDecision(answer), {
      onLeft: broken,
      onRight: (decision) => ({ rule: call.tool, ...decision, reason: decision.reason && clip(decision.reason) })
    })
  return Effect.suspend(() => {
    const answer = typeof rule === "function" ? rule(call) : rule
    if (!Effect.isEffect(answer) && !Predicate.isPromiseLike(answer)) return Effect.succeed(ruling(answer))
    const tooLate = Effect.zipRight(
      Effect.fork(meanwhile),
      Effect.delay(Effect.fail("it gave no answer in time"), timeout)
    )
    return Effect.map(Effect.raceFirst(Effect.disconnect(asEffect<unknown, R>(answer)), tooLate), ruling)
  }).pipe(Effect.catchAllCause((cause) => Effect.succeed(broken(Cause.squash(cause)))))
}
