import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { checker, type InvalidEvalFile, invalidFile, parseJson, plain, readText, withoutBom } from "./files.js"
import { SCORECARD_VERSION, Scorecard, summarize } from "./summary.js"

export { compare } from "./Comparison.js"
export { passHatK } from "./statistics.js"
export { CaseResult, Scorecard, Summary, Trial } from "./summary.js"

/** Works the summary out from the cases. */
export const make = (fields: Omit<Scorecard, "version" | "summary">): Scorecard => {
  const { agent, provider, note, createdAt, cases } = fields
  return { version: SCORECARD_VERSION, agent, provider, note, createdAt, summary: summarize(cases), cases }
}

const checkReport = checker(Schema.Struct({ scorecards: Schema.NonEmptyArray(Scorecard) }))
const checkScorecard = checker(Scorecard)

/** The scorecards in a JSON report, or the one that the text is. `file` is for error messages. */
export const parse: (text: string, file: string) => Effect.Effect<Array<Scorecard>, InvalidEvalFile> =
  Effect.fnUntraced(function* (text, file) {
    const saved = yield* plain({ file }, yield* parseJson({ file }, withoutBom(text)))
    if (!Predicate.hasProperty(saved, "version")) {
      return yield* invalidFile(
        { file },
        { field: "version", message: "is missing. Expected a saved report or scorecard" }
      )
    }
    if (typeof saved.version === "number" && saved.version > SCORECARD_VERSION) {
      const message = `It is version ${saved.version}, and this release reads up to ${SCORECARD_VERSION}. Upgrade effect-harness`
      return yield* invalidFile({ file }, { field: "version", message })
    }
    const checked = Predicate.hasProperty(saved, "scorecards")
      ? Either.map(checkReport({ scorecards: saved.scorecards }), (report) => report.scorecards)
      : Either.map(checkScorecard(saved), (scorecard) => [scorecard] as const)
    // Someone may have taken a retired case out, so the summary is worked out again.
    return (yield* Either.mapLeft(checked, (fault) => invalidFile({ file }, fault))).map(make)
  })

/** Reads a saved baseline. */
export const load = (file: string): Effect.Effect<Array<Scorecard>, InvalidEvalFile> =>
  Effect.flatMap(readText(file), (text) => parse(text, file))
