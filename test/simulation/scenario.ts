import type { Budget } from "effect-harness"
import type { Simulation } from "effect-harness/testing"
import type { Dice } from "../../src/testing/simulation/random.js"

export const EXPIRY = 90_000
const OUTAGE = 600_000

export interface Call {
  /** Unique in the scenario, so that the outside world can tell calls apart without the harness's help. */
  readonly tag: string
  readonly tool: "lookup" | "note" | "refund" | "reconciled_refund" | "hosted_refund"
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
  readonly calls: ReadonlyArray<Call>
  readonly budget: Budget
  /** Successive deployments. The last one stays. */
  readonly rules: readonly [Rules, ...Array<Rules>]
  readonly plan: Simulation.Plan
  /** The provider is a plain Stream, which the harness has no short cut for. */
  readonly rawStream: boolean
}

const times = <A>(count: number, make: (index: number) => A) => Array.from({ length: count }, (_, index) => make(index))

const drawCall = ({ pick, chance }: Dice, tag: string): Call => ({
  tag,
  tool: chance(0.1) ? "hosted_refund" : pick(["lookup", "note", "refund", "refund", "reconciled_refund"]),
  cents: pick([50, 150, 150, 950]),
  ending: chance(0.7) ? "ok" : pick(["slow", "rejects", "fails_before", "fails_after", "hangs"])
})

const drawRules = ({ pick, chance }: Dice): Rules => ({
  askAbove: pick([0, 100, 100, 100, 1_000]),
  denyAbove: pick([1_000, 1_000, 500, 100]),
  expires: chance(0.3),
  toolVersion: chance(0.15) ? 2 : 1
})

/** People reject, let asks expire, and say anything at all about an uncertain write. */
const drawAnswers = ({ pick, chance }: Dice, call: number): Array<Simulation.Answer> => [
  ...times(2, () => ({
    call,
    verdict: pick(["approve", "approve", "approve", "reject"]),
    after: chance(0.2) ? EXPIRY : 0
  })),
  ...times(3, () => ({ call, resolution: pick(["done", "failed", "retry"]) }))
]

/** Often two processes race. Nobody waits long for them, so a slow one is still there when the next starts. */
const drawRound = ({ pick, chance }: Dice): Simulation.Round => ({
  processes: chance(0.3) ? 2 : 1,
  stream: chance(0.5),
  force: chance(0.3),
  outOfTurn: chance(0.2),
  cancel: chance(0.02),
  after: chance(0.3) ? 3_600_000 : 0,
  lasts: pick([1_000, 20_000, 20_000])
})

const drawCancellation = ({ pick, below }: Dice): Simulation.Fault =>
  pick([
    { cancel: pick(["before_append", "after_append"]), nth: 2 + below(9) },
    { cancel: pick(["model_call", "before_effect", "after_effect"]), nth: 1 + below(2) }
  ])

const drawRetry = ({ pick }: Dice): Simulation.Retry =>
  pick([{}, { processes: 2 }, { processes: 3, after: OUTAGE }, { budget: { maxSteps: 1 } }])

export const drawScenario = (dice: Dice): Scenario => {
  const { pick, chance, below } = dice
  const turns = times(1 + below(3), (turn) => times(1 + below(3), (n) => drawCall(dice, `t${turn}.${n}`)))
  const script = [...turns, []].map((calls) => ({
    text: calls.length === 0 ? "Done" : undefined,
    // Every call has the same id, as some real models give them.
    calls: calls.map(({ tool, tag, cents }) => ({
      id: "same",
      name: tool,
      input: { tag, cents },
      hosted: tool === "hosted_refund"
    })),
    deferred: chance(0.1) ? true : undefined
  }))
  return {
    calls: turns.flat(),
    budget: chance(0.7)
      ? {}
      : pick([{ maxSteps: 2 }, { maxToolCalls: 2 }, { maxTotalTokens: 400 }, { maxDuration: 2_500 }]),
    rules: [drawRules(dice), ...times(below(3), () => drawRules(dice))],
    rawStream: chance(0.25),
    plan: {
      script,
      answers: turns.flat().flatMap((_, index) => drawAnswers(dice, index + 1)),
      faults: [
        ...(chance(0.2) ? [drawCancellation(dice)] : []),
        ...times(
          pick([0, 0, 0, 1, 2]),
          () => ({ outage: "model_call", nth: 1 + below(3), lasts: pick([0, 0, OUTAGE]) }) as const
        )
      ],
      retries: times(pick([0, 1, 3, 3]), () => drawRetry(dice)),
      rounds: times(16, () => drawRound(dice)),
      watch: pick([undefined, undefined, "late", "silent"]),
      seed: 1 + below(1_000_000)
    }
  }
}

export const verdictOf = (rules: Rules, { tool, cents }: Pick<Call, "tool" | "cents">) => {
  if (tool === "lookup") return "allow"
  if (cents > rules.denyAbove) return "deny"
  return cents > rules.askAbove ? "ask" : "allow"
}
