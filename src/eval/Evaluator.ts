import * as Effect from "effect/Effect"
import type { Evaluator, Findings, Subject } from "./Finding.js"

export type { Evaluator, Finding, Findings, Subject } from "./Finding.js"
export { type Judge, judge } from "./judge.js"
export type { Call, Run, Turn, Usage } from "./Run.js"

export const make = <R = never>(
  name: string,
  evaluate: (subject: Subject) => Findings | PromiseLike<Findings> | Effect.Effect<Findings, unknown, R>,
  options: { readonly modelJudged?: boolean | undefined } = {}
): Evaluator<R> => ({
  name,
  modelJudged: options.modelJudged,
  evaluate: (subject) =>
    Effect.suspend(() => {
      const findings = evaluate(subject)
      return Effect.isEffect(findings) ? findings : Effect.tryPromise(async () => findings)
    })
})
