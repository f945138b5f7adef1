import { statSync } from "node:fs"
import { expect, it } from "@effect/vitest"
import { Effect, Layer, Schema } from "effect"
import { Agent, Harness, RunStore, Tool } from "effect-harness"
import { SqliteStore } from "effect-harness/sqlite"
import { makeDatabase } from "../../src/store/sql/sqlite.js"
import { connect } from "../../src/store/sql/sqliteConnection.js"
import * as SqlStore from "../../src/store/sql/store.js"
import * as FakeProvider from "../../src/testing/FakeProvider.js"
import { range } from "../../src/testing/storeContract/support.js"
import { temporaryFiles } from "./support.js"

const newFile = temporaryFiles()

const lookup = Tool.make("lookup_order", {
  description: "Look an order up",
  input: Schema.Struct({ orderId: Schema.String }),
  effect: "read",
  run: () => Effect.succeed("x".repeat(200))
})
const agent = Agent.make("support", { instructions: "Look orders up.", tools: [lookup], budget: { maxSteps: 500 } })

/** Runs of so many steps, with call ids, usage and prices like a real model's. */
const runs = (count: number, steps: number) =>
  Effect.forEach(
    range(count),
    (n) => Harness.run(agent, { tenantId: "acme", actorId: "sam", runId: `r${n}`, task: "Go" }),
    { concurrency: "unbounded" }
  ).pipe(
    Effect.tap((outcomes) => {
      for (const outcome of outcomes) expect(outcome).toMatchObject({ status: "succeeded", usage: { steps } })
    }),
    Effect.provide(
      Layer.merge(
        Harness.layer,
        FakeProvider.layer(
          ({ turn }) => {
            const call = { id: `call_${`${turn}`.padStart(24, "0")}`, name: "lookup_order", input: { orderId: "1042" } }
            return turn === steps - 1 ? "Done" : { calls: [call], usage: { inputTokens: 100 * turn, outputTokens: 20 } }
          },
          { model: { id: "gpt-5-mini" } }
        )
      )
    )
  )

it.live("a run of 500 steps with 200-byte results takes under 1 MB in SQLite, and grows linearly", () =>
  Effect.gen(function* () {
    const bytesAfter = (steps: number) => {
      const filename = newFile()
      return Effect.map(Effect.provide(runs(1, steps), SqliteStore.layer({ filename })), () => statSync(filename).size)
    }
    const [empty, short, long] = [yield* bytesAfter(1), yield* bytesAfter(100), yield* bytesAfter(500)]
    expect(long).toBeLessThan(1_000_000)
    expect((long - empty) / (short - empty)).toBeLessThan(5 * 1.1)
  })
)

it.scopedLive("50 runs at once share their SQLite commits", () =>
  Effect.gen(function* () {
    const connection = yield* Effect.acquireRelease(
      Effect.promise(() => connect(newFile(), 1000)),
      ({ close }) => Effect.sync(close)
    )
    let commits = 0
    const transaction = <A>(work: () => A) => {
      commits++
      return connection.transaction(work)
    }
    const store = yield* SqlStore.make(makeDatabase("SQLite", { ...connection, transaction }), {})
    const commitsFor = Effect.fnUntraced(function* (count: number) {
      yield* store.remove({ tenantId: "acme", freeIds: true })
      commits = 0
      yield* Effect.provideService(runs(count, 10), RunStore.RunStore, store)
      return commits
    })
    const alone = yield* commitsFor(1)
    expect(alone).toBeGreaterThanOrEqual(20)
    expect(yield* commitsFor(50)).toBeLessThan(alone * 3)
  })
)
