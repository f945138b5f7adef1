// What one check of Policy.trusted costs as a run grows: npx tsx bench/trust.ts
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import { Agent, Harness, Policy, RunStore, Tool } from "effect-harness"
import { FakeProvider } from "effect-harness/testing"

const ROUNDS = 5

const median = (values: ReadonlyArray<number>): number => values.toSorted((a, b) => a - b)[values.length >> 1] ?? 0

/** Each step looks up an account that the step before has named, and gets 2 kB of text. */
const measure = Effect.fnUntraced(function* (steps: number, runId: string) {
  const trusted = Policy.trusted(["account"])
  const checks: Array<number> = []
  const lookup = Tool.make("lookup", {
    description: "Find an account",
    input: Schema.Struct({ account: Schema.String }),
    effect: "read",
    vouches: true,
    run: () => {
      const history = Array.from({ length: 100 }, (_, n) => `paid ${checks.length}-${n} in full`).join(", ")
      return Effect.succeed({ next: `ACC-${checks.length}`, history })
    }
  })
  const timed: Policy.Rule<unknown> = (call) => {
    const start = performance.now()
    const decision = trusted(call)
    checks.push(performance.now() - start)
    return decision
  }
  const agent = Agent.make("clerk", {
    instructions: "Start at ACC-0.",
    tools: [lookup],
    policy: { lookup: timed },
    budget: { maxSteps: steps + 1 }
  })
  const model = FakeProvider.layer(({ turn }) =>
    turn < steps ? { calls: [{ name: "lookup", input: { account: `ACC-${turn}` } }] } : "Done."
  )
  const { status } = yield* Effect.provide(
    Harness.run(agent, { tenantId: "t", actorId: "a", runId, task: "Go" }),
    model
  )
  if (status !== "succeeded" || checks.length !== steps) throw new Error(`The run is ${status}`)
  return { last: median(checks.slice(-10)), all: checks.reduce((sum, each) => sum + each) }
})

const program = Effect.gen(function* () {
  yield* measure(500, "warm-up")
  for (const steps of [50, 500]) {
    const rounds = yield* Effect.forEach(Array.from({ length: ROUNDS }), (_, n) => measure(steps, `${steps}-${n}`))
    const [last, all] = [median(rounds.map(({ last }) => last)), median(rounds.map(({ all }) => all))]
    console.log(`${steps} steps: ${last.toFixed(3)} ms for a check at the end, ${all.toFixed(1)} ms for all checks`)
  }
})

await Effect.runPromise(Effect.provide(program, Layer.provide(Harness.layer, RunStore.layerMemory)))
