import * as Cause from "effect/Cause"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import { clip, describeToolError } from "../contract/describe.js"
import { logFailure } from "../contract/logFailure.js"
import type { Origins } from "../trust/contract.js"
import { NO_ANSWER } from "./consult.js"
import { readDecision } from "./decision.js"
import { asEffect } from "./definition.js"
import type { AskOptions, Call, Rule } from "./Policy.js"

export interface Ruling extends Partial<AskOptions> {
  readonly verdict: "allow" | "deny" | "ask"
  readonly rule: string
  readonly origins?: Origins | undefined
}

/** What policy says about a call with valid input. It fails closed. */
export const judge = <R>(
  rule: Rule<unknown, R> | undefined,
  call: Call<unknown>,
  timeout: Duration.DurationInput,
  callId?: string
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
  const broken = (cause: Cause.Cause<unknown>): Effect.Effect<Ruling> =>
    Effect.as(Effect.annotateLogs(logFailure(`The rule for ${call.tool} failed`, cause), { callId }), {
      verdict: "deny",
      rule: call.tool,
      reason: `the policy rule failed: ${describeToolError(Cause.squash(cause))}`
    })
  const ruling = (answer: unknown): Effect.Effect<Ruling> =>
    Either.match(
      Either.try(() => readDecision(answer)),
      {
        onLeft: (error) => broken(Cause.fail(error)),
        onRight: (decision) =>
          Effect.succeed({ rule: call.tool, ...decision, reason: decision.reason && clip(decision.reason) })
      }
    )
  try {
    const answer = typeof rule === "function" ? rule(call) : rule
    if (Predicate.hasProperty(answer, "verdict")) return ruling(answer)
    return Effect.scoped(asEffect<unknown, R>(answer)).pipe(
      Effect.disconnect,
      Effect.timeoutFail({ duration: timeout, onTimeout: () => NO_ANSWER }),
      Effect.matchCauseEffect({ onFailure: broken, onSuccess: ruling })
    )
  } catch (error) {
    return broken(Cause.die(error))
  }
}
