import * as Effect from "effect/Effect"
import type { InvalidRequest } from "../contract/errors.js"
import { readable } from "../display/characters.js"
import { checkStandard, refuse, type Standard, savedIn } from "./baseline.js"
import { verdictOn } from "./Gate.js"
import { html } from "./render/html.js"
import { junit } from "./render/junit.js"
import { markdown } from "./render/markdown.js"
import { terminal } from "./render/terminal.js"
import type { Report } from "./reportSchema.js"
import type { Scorecard } from "./Scorecard.js"

export type { Standard } from "./baseline.js"
export { Report } from "./reportSchema.js"

/** Compares and gates scorecards, without running anything. */
export const make: (
  scorecards: ReadonlyArray<Scorecard>,
  standard?: Standard
) => Effect.Effect<Report, InvalidRequest> = Effect.fnUntraced(function* (given, standard = {}) {
  const first = given.find(({ provider }) => provider === standard.baseline) ?? given[0]
  if (first === undefined) return yield* refuse("A report needs at least one scorecard")
  const { agent, createdAt } = first
  if (given.some((each) => each.agent !== agent)) return yield* refuse("The scorecards are of different agents")
  yield* checkStandard(
    standard,
    agent,
    given.map(({ provider }) => provider)
  )
  // The baseline comes first, so that it is the baseline still when the saved report is used as one.
  const scorecards = [first, ...given.filter((each) => each !== first)]
  const saved = savedIn(standard)
  const baselineOf = (scorecard: Scorecard): Scorecard | "itself" | undefined => {
    if (saved) return saved.find(({ provider }) => provider === scorecard.provider) ?? saved[0]
    if (scorecards.length === 1) return undefined
    return scorecard === first ? "itself" : first
  }
  const verdicts = scorecards.map((scorecard) => verdictOn(scorecard, baselineOf(scorecard), standard.gate ?? {}))
  return { version: 1, agent, createdAt, passed: verdicts.every(({ passed }) => passed), verdicts, scorecards }
})

export type Format = "terminal" | "markdown" | "json" | "junit" | "html"

// JSON leaves some characters that a terminal acts on, and `<` would be markup in a page's script tag.
const json = (report: Report): string => `${readable(JSON.stringify(report, null, 2)).replaceAll("<", "\\u003c")}\n`

/** The "json" form is what `Scorecard.load` reads as a baseline. Only "terminal" takes `color`. */
export const render = (
  report: Report,
  format: Format,
  options: { readonly color?: boolean | undefined } = {}
): string =>
  format === "terminal" ? terminal(report, options.color ?? false) : { markdown, json, junit, html }[format](report)
