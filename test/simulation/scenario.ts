import type { Budget } from "effect-harness"
import type { Random } from "./random.js"

export interface PlannedCall {
  /** Unique in the scenario, so that the outside world can tell calls apart without the harness's help. */
  readonly tag: string
  readonly tool: "lookup" | "note" | "refund" | "reconciled_refund"
  readonly cents: number
  /** How the first attempt ends. */
  readonly ending: "ok" | "slow" | "rejects" | "fails_before" | "fails_after" | "hangs"
}

export interface Rules {
  readonly askAbove: number
  readonly denyAbove: number
  readonly expires: boolean
  /** Part of the tools' descriptions. Changing it voids approvals. */
  readonly toolVersion: number
}

export interface Scenario {
  readonly turns: ReadonlyArray<ReadonlyArray<PlannedCall>>
  readonly budget: Budget
  /** Successive deployments. The last one stays. */
  readonly rules: ReadonlyArray<Rules>
  /** Someone cancels the run when it reaches this boundary. */
  readonly cancelAt: number | undefined
}

const planCall = (random: Random, tag: string): PlannedCall => ({
  tag,
  tool: random.pick(["lookup", "note", "refund", "refund", "reconciled_refund"]),
  cents: random.pick([50, 150, 150, 950]),
  ending: random.chance(0.7) ? "ok" : random.pick(["slow", "rejects", "fails_before", "fails_after", "hangs"])
})

const planRules = (random: Random): Rules => ({
  askAbove: random.pick([0, 100, 100, 100, 1_000]),
  denyAbove: random.pick([1_000, 1_000, 500, 100]),
  expires: random.chance(0.3),
  toolVersion: random.chance(0.15) ? 2 : 1
})

const times = <A>(count: number, make: (index: number) => A) => Array.from({ length: count }, (_, index) => make(index))

export const planScenario = (random: Random): Scenario => ({
  turns: times(1 + random.below(3), (turn) => times(1 + random.below(3), (n) => planCall(random, `t${turn}.${n}`))),
  budget: random.chance(0.7)
    ? {}
    : random.pick([{ maxSteps: 2 }, { maxToolCalls: 2 }, { maxTotalTokens: 40 }, { maxDuration: 2_500 }]),
  rules: times(1 + random.below(3), () => planRules(random)),
  cancelAt: random.chance(0.15) ? 2 + random.below(25) : undefined
})

export const verdictOf = (rules: Rules, { tool, cents }: Pick<PlannedCall, "tool" | "cents">) => {
  if (tool === "lookup") return "allow"
  if (cents > rules.denyAbove) return "deny"
  return cents > rules.askAbove ? "ask" : "allow"
}
