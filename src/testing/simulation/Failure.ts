import * as Data from "effect/Data"
import type { Plan } from "./Plan.js"

interface Finding {
  /** What did not hold. */
  readonly reason: string
  readonly plan: Plan
  readonly timeline: string
  /** From `check`: the seed that finds it again. */
  readonly seed?: number | undefined
  readonly cause?: unknown
}

const lineOf = ([name, value]: [string, unknown]): string =>
  Array.isArray(value) && value.length > 1
    ? `  "${name}": [\n${value.map((item) => `    ${JSON.stringify(item)}`).join(",\n")}\n  ]`
    : `  "${name}": ${JSON.stringify(value)}`

/** The plan as JSON that can be pasted into a test, then what happened under it. */
export const explain = (plan: Plan, timeline: string | undefined): string => {
  const fields = Object.entries(plan).filter(([, value]) => value !== undefined)
  return `{\n${fields.map(lineOf).join(",\n")}\n}${timeline ? `\n\n${timeline}\n` : ""}`
}

/** A property, or one of the harness's own invariants, does not hold under a plan. */
export class Failure extends Data.TaggedError("SimulationFailure")<Finding & { readonly message: string }> {
  constructor(finding: Finding) {
    const { reason, plan, timeline, seed } = finding
    const found = seed === undefined ? "" : `, found with seed ${seed}`
    super({ ...finding, message: `${reason}\n\nThe plan${found}: ${explain(plan, timeline)}` })
  }
}
