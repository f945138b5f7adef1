import { expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { Harness } from "effect-harness"
import { range } from "../../src/testing/storeContract/support.js"
import { type Databases, describedBy, lastOfSchema1 } from "../fixtures/databases.js"
import { tenants } from "../fixtures/desk.js"
import { open } from "./support.js"

const harness = Effect.serviceFunctions(Harness.Harness)
const copies = 450

// The copies do not verify, which neither a list nor the migration asks. Their requests get metadata.
const copy = [
  `WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < ${copies})
    INSERT INTO effect_harness_runs (tenant_id, run_id, agent, actor_id, status, length, seal, pending, created_at, updated_at)
    SELECT 'acme', 'copy' || n, agent, actor_id, status, length, seal, pending, n, n
    FROM numbers, effect_harness_runs WHERE tenant_id = 'keyed' AND run_id = 'succeeded'`,
  `INSERT INTO effect_harness_entries
    SELECT copy.id, sequence, format, key_id, hash,
      replace(body, '"request":{', '"request":{"metadata":{"customer":"' || copy.run_id || '"},')
    FROM effect_harness_runs copy, effect_harness_runs r JOIN effect_harness_entries ON run = r.id
    WHERE copy.tenant_id = 'acme' AND r.tenant_id = 'keyed' AND r.run_id = 'succeeded'`
]

/** What the migration derives for the runs of schema 1. The trigger fails any change to the run copy1 with "stopped". */
export const olderRunsSuite = ({ create, layer, sql }: Databases, trigger: Trigger) => {
  const at = (location: string) => Effect.provide(Layer.provide(tenants.keyed, layer(location)))
  const run = (location: string, statements: ReadonlyArray<string>) =>
    Effect.forEach(statements, (statement) => Effect.promise(() => sql(location, statement)))
  const withCopies = Effect.tap(
    Effect.promise(() => create(lastOfSchema1)),
    (location) => run(location, copy)
  )

  const expectEachOnce = Effect.gen(function* () {
    expect((yield* harness.usage({ tenantId: "acme" })).groups).toMatchObject([
      { key: "2026-01-01", calls: 2 * copies, totalTokens: 30 * copies, unpricedCalls: 2 * copies }
    ])
    for (const customer of ["copy1", `copy${copies}`]) {
      expect((yield* Harness.list({ tenantId: "acme", metadata: { customer } })).runs).toMatchObject([
        { runId: customer, task: "ticket:small", writes: 1, stalled: undefined }
      ])
    }
  })

  it.effect("older runs get the summaries and the usage that their journals tell", () =>
    Effect.gen(function* () {
      const location = yield* Effect.promise(() => create(lastOfSchema1))
      yield* Effect.gen(function* () {
        const tenantId = "keyed"
        const described = describedBy(lastOfSchema1).filter((run) => run.tenantId === tenantId)
        const tokens = described.reduce((sum, { usage }) => sum + usage.totalTokens, 0)
        expect((yield* harness.usage({ tenantId })).total.totalTokens).toBe(tokens)
        const { runs } = yield* Harness.list({ tenantId })
        expect(yield* Effect.forEach(runs, Harness.inspect)).toMatchObject(runs)
      }).pipe(at(location))
    })
  )

  it.effect("stores that open together count each older run once", () =>
    Effect.gen(function* () {
      const location = yield* withCopies
      yield* Effect.forEach(range(4), () => at(location)(expectEachOnce), { concurrency: "unbounded" })
    })
  )

  it.effect("the reading of older runs goes on from where it was stopped", () =>
    Effect.gen(function* () {
      const location = yield* withCopies
      yield* run(location, trigger.create)
      expect((yield* Effect.flip(Effect.scoped(open(layer(location))))).message).toContain("stopped")
      const [counted] = yield* run(location, ["SELECT COUNT(*) FROM effect_harness_labels"])
      expect(counted).toBe("400")
      yield* run(location, [trigger.drop])
      yield* at(location)(expectEachOnce)
    })
  )
}

interface Trigger {
  readonly create: ReadonlyArray<string>
  readonly drop: string
}
