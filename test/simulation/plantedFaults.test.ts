import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Simulation } from "effect-harness/testing"
import { Bank, type Flaws, isSafe, refunder } from "./bank.js"

const callsIn = ({ script }: Simulation.Plan) =>
  script.flatMap((turn) => (typeof turn === "string" ? [] : (turn.calls ?? [])))

const planted: ReadonlyArray<{
  name: string
  flaws: Flaws
  limit?: number
  calls: number
  faults: number
  says: RegExp
}> = [
  {
    name: "a write declared idempotent that is not",
    flaws: { effect: "idempotent" },
    calls: 1,
    faults: 1,
    says: /paid twice.*EFFECT +refund runs\n.*CRASH.*EFFECT +refund runs again, with the same key/s
  },
  {
    name: "a rule that ignores earlier refunds",
    flaws: { asks: (_, cents) => cents > 10_000 },
    calls: 2,
    faults: 0,
    says: /over the limit.*#1 policy +allow for refund.*#2 policy +allow for refund/s
  },
  {
    name: "a threshold off by one",
    flaws: { asks: (sum) => sum > 10_001 },
    calls: 2,
    faults: 0,
    says: /over the limit.*policy +allow for refund/s
  },
  {
    name: "a threshold off by one, at no round number",
    flaws: { asks: (sum) => sum > 73_419 },
    limit: 73_418,
    calls: 2,
    faults: 0,
    says: /over the limit.*policy +allow for refund/s
  },
  {
    name: "a reconcile that always says done",
    flaws: { alwaysDone: true },
    calls: 1,
    faults: 1,
    says: /its reconcile says it is done.*CRASH.*as "done" by its own check/s
  }
]

describe.each(planted)("$name", ({ flaws, limit, calls, faults, says }) => {
  it.effect.each([1, 2, 3, 4])("is found, shrunk and explained with seed %i", (seed) =>
    Effect.gen(function* () {
      const options = { property: isSafe(limit), provide: Bank.Test }
      const failure = yield* Effect.flip(Simulation.check(refunder(flaws), { ...options, seed }))
      if (failure._tag !== "SimulationFailure") return expect.fail(failure.message)
      expect(failure.message).toMatch(says)
      expect(failure.message).toContain(`found with seed ${seed}`)
      expect(callsIn(failure.plan).length).toBeLessThanOrEqual(calls)
      expect(failure.plan.faults).toHaveLength(faults)

      const plans = [JSON.parse(JSON.stringify(failure.plan))]
      const again = yield* Effect.flip(Simulation.check(refunder(flaws), { ...options, plans }))
      expect(again).toMatchObject({ reason: failure.reason, timeline: failure.timeline })
    })
  )
})

it.effect("the same agent with no flaw passes, and its tools and the crashes were reached", () =>
  Effect.gen(function* () {
    const report = yield* Simulation.check(refunder(), { property: isSafe(), provide: Bank.Test, seed: 1 })
    expect(report.runs).toBe(100)
    expect(report.faults).toBeGreaterThan(40)
    expect(report.completed.refund).toBeGreaterThan(100)
    expect(report.completed.lookup).toBeGreaterThan(10)
  })
)
