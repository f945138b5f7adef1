import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import { consult, NO_ANSWER } from "../agent/consult.js"
import type { Requester } from "../agent/Tool.js"
import { clip } from "../contract/describe.js"
import { logFailure } from "../contract/logFailure.js"
import type { GuardVerdict } from "./contract.js"
import type { Guard } from "./Guard.js"

type Said = Pick<GuardVerdict, "verdict" | "guard" | "reason">

const pass: Said = { verdict: "pass" }

const read = (answer: unknown): Said => {
  const { verdict, reason } = Predicate.isRecord(answer) ? answer : { verdict: answer, reason: undefined }
  if (verdict === true || verdict === "allow") return pass
  if (verdict !== false && verdict !== "deny")
    throw new Error("it has to give true, false, Policy.allow or Policy.deny")
  return { verdict: "stop", reason: typeof reason === "string" ? clip(reason) : undefined }
}

/** Puts each text to each guard in turn, up to the first stop. A guard that fails or hangs stops the text. */
export const runGuards = Effect.fnUntraced(function* <R>(
  guards: ReadonlyArray<Guard<R>>,
  texts: ReadonlyArray<string>,
  requester: Requester,
  timeout: number
): Effect.fn.Return<Said, never, R> {
  for (const guard of guards) {
    for (const text of texts) {
      const said = yield* Effect.catchAllCause(
        Effect.map(
          consult<unknown, R>(() => guard(text, requester), timeout),
          read
        ),
        (cause) => {
          // Its error may quote the very text that is not to get out.
          const reason = Cause.squash(cause) === NO_ANSWER ? NO_ANSWER : "it failed, and the log has its error"
          return Effect.as(logFailure("A guard failed", cause), { verdict: "stop", reason } as const)
        }
      )
      if (said.verdict === "stop") return { ...said, guard: guard.name || undefined }
    }
  }
  return pass
})
