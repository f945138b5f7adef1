import * as Duration from "effect/Duration"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { Count } from "./Identity.js"

export const DurationInput: Schema.Schema<Duration.DurationInput> = Schema.declare(
  (input): input is Duration.DurationInput =>
    (typeof input !== "number" || input >= 0) &&
    (typeof input !== "string" || !input.startsWith("-")) &&
    Option.isSome(Duration.decodeUnknown(input)),
  {
    title: "duration",
    message: () => 'Expected milliseconds, a Duration, or text such as "2 minutes"',
    jsonSchema: { type: ["number", "string"] },
    arbitrary: () => (fc) => fc.nat()
  }
)

const caps = {
  maxSteps: Schema.optional(Count),
  maxToolCalls: Schema.optional(Count),
  maxInputTokens: Schema.optional(Count),
  maxOutputTokens: Schema.optional(Count),
  maxTotalTokens: Schema.optional(Count),
  maxCostUsd: Schema.optional(Schema.Finite.pipe(Schema.nonNegative()))
}

/** Caps for one run. A misspelt key is refused, since ignoring it would lift a cap. */
export const Budget = Schema.Struct({ ...caps, maxDuration: Schema.optional(DurationInput) }).annotations({
  parseOptions: { onExcessProperty: "error" }
})
export type Budget = typeof Budget.Type

/** A budget as the journal holds it, with the duration in milliseconds. */
export const RecordedBudget = Schema.Struct({ ...caps, maxDuration: Schema.optional(Count) })
export type RecordedBudget = typeof RecordedBudget.Type

export const StopReason = Schema.Literal(
  "max_steps",
  "max_tool_calls",
  "max_input_tokens",
  "max_output_tokens",
  "max_total_tokens",
  "max_cost",
  "max_duration",
  "quota"
)
export type StopReason = typeof StopReason.Type

/** The smallest of each cap. */
export const tightestBudget = (...budgets: ReadonlyArray<Budget | undefined>): RecordedBudget => {
  const tightest: Record<string, number> = {}
  for (const budget of budgets) {
    if (budget === undefined) continue
    const maxDuration = budget.maxDuration === undefined ? undefined : Math.ceil(Duration.toMillis(budget.maxDuration))
    for (const [name, cap] of Object.entries({ ...budget, maxDuration })) {
      if (cap !== undefined && cap < (tightest[name] ?? Number.MAX_SAFE_INTEGER)) tightest[name] = cap
    }
  }
  return tightest
}
