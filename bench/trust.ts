// What one check of Policy.trusted costs as a run grows: npx tsx bench/trust.ts
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import { Agent, Harness, Policy, RunStore, Tool } from "effect-harness"
import { FakeProvider } from "effect-harness/testing"
import { summary } from "./summary.js"

const ROUNDS = 5

const median = (values: ReadonlyArray<number>): number => summary(values).median

const Account = Schema.Struct({ account: Schema.String })

const historyAt = (step: number): string =>
  Array.from({ length: 100 }, (_, n) => `paid ${step}-${n} in full`).join(", ")

/** Each step looks up an account that the step before has named, and gets 2 kB of text. */
const measure = Effect.fnUntraced(function* (steps: number, runId: string) {
  const trusted = Policy.trusted(["account"])
  const checks: Array<number> = []
  const lookup = Tool.make("lookup", {
    description: "Find an account",
    input: Account,
    effect: "read",
    vouches: true,
    run: () => {
      return Effect.succeed({ next: `ACC-${checks.length}`, history: historyAt(checks.length) })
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

/** The worst case in a session: no run accounts for the value, so all are read between the rule's two answers. */
const measureSession = Effect.fnUntraced(function* (turns: number) {
  const trusted = Policy.trusted(["account"], { otherwise: Policy.deny })
  const askedAt: Array<number> = []
  const pay = Tool.make("pay", { description: "Pay", input: Account, effect: "write", run: () => Effect.void })
  const rule: Policy.Rule<unknown> = (call) => {
    askedAt.push(performance.now())
    return trusted(call)
  }
  const agent = Agent.make("clerk", { instructions: "Pay.", tools: [pay], policy: { pay: rule } })
  const checks: Array<number> = []
  for (let turn = 0; turn < turns + ROUNDS; turn++) {
    const calls = turn < turns ? [] : [{ name: "pay", input: { account: "MADE-UP" } }]
    const request = { tenantId: "t", actorId: "a", sessionId: `s${turns}`, runId: `s${turns}-${turn}` }
    const model = FakeProvider.layer(() => (calls.length > 0 ? { calls: calls.splice(0) } : "Done."))
    yield* Effect.provide(Harness.run(agent, { ...request, task: historyAt(turn) }), model)
    const [first, second] = askedAt.splice(0)
    if (first && second) checks.push(second - first)
  }
  return median(checks)
})

const program = Effect.gen(function* () {
  yield* measure(500, "warm-up")
  for (const steps of [50, 500]) {
    const rounds = yield* Effect.forEach(Array.from({ length: ROUNDS }), (_, n) => measure(steps, `${steps}-${n}`))
    const [last, all] = [median(rounds.map(({ last }) => last)), median(rounds.map(({ all }) => all))]
    console.log(`${steps} steps: ${last.toFixed(3)} ms for a check at the end, ${all.toFixed(1)} ms for all checks`)
    console.log(`${steps} turns: ${(yield* measureSession(steps)).toFixed(1)} ms for a check that reads them all`)
  }
})

// Short prompts keep the rest of a turn cheap. Provenance reads past the cut all the same.
const harness = Layer.provide(Harness.layerWith({ limits: { maxSessionRuns: 4 } }), RunStore.layerMemory)

await Effect.runPromise(Effect.provide(program, harness))
