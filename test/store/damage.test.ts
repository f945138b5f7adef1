import { it } from "@effect/vitest"
import { DatabaseSync } from "@photostructure/sqlite"
import { Effect, Layer, Redacted, Schema } from "effect"
import { Harness, RunStore } from "effect-harness"
import { SqliteStore } from "effect-harness/sqlite"
import { expect } from "vitest"
import { InboxRun } from "../../src/contract/RunView.js"
import { Chain } from "../../src/harness/journal/chain.js"
import { signPending } from "../../src/harness/journal/pendingEntries.js"
import { makeWorld } from "../app/world.js"
import { temporaryFiles } from "./support.js"

const newFile = temporaryFiles()
const { agent, app } = makeWorld()
const tenantId = "acme"
const keys = [{ id: "k", secret: Redacted.make("a secret of some length") }, "unkeyed"] as const

/** Three paused runs, a way to change the middle one's row, and the journals that have been read since. */
const withRuns = (name: string, body) =>
  it.effect(name, () => {
    const filename = newFile()
    const read: Array<string> = []
    const sql = (statement: string, ...values) => {
      const db = new DatabaseSync(filename)
      db.prepare(statement).run(...values)
      db.close()
    }
    const change = (set: string, ...values) =>
      sql(`UPDATE effect_harness_runs SET ${set} WHERE run_id = 'b'`, ...values)
    const noting = Effect.map(RunStore.RunStore, (store) => ({
      ...store,
      load: (key, from) => Effect.tap(store.load(key, from), () => read.push(key.runId))
    }))
    return Effect.gen(function* () {
      const run = (runId: string) => Harness.run(agent, { tenantId, actorId: "sam", runId, task: "pay" })
      const pending = (yield* Effect.forEach(["c", "b", "a"], run)).map((outcome) => outcome.pending)
      yield* body({ sql, change, read, pending })
    }).pipe(
      Effect.provide([app.providers.fake, Harness.layerWith({ keys })]),
      Effect.provide(Layer.provide(Layer.effect(RunStore.RunStore, noting), SqliteStore.layer({ filename })))
    )
  })

const shown = Effect.map(Harness.inbox({ tenantId }), ({ runs }) => runs.map((run) => run.pending))

withRuns("the inbox gives the entries, and reads no journal", function* ({ read, pending }) {
  expect([yield* shown, read]).toEqual([pending, []])
})

for (const set of [
  "pending_entries = NULL",
  "pending_entries = replace(pending_entries, 'money moves', 'harmless')",
  "pending_entries = (SELECT pending_entries FROM effect_harness_runs WHERE run_id = 'a')",
  "actor_id = 'the boss'"
]) {
  withRuns(`the inbox goes by the journal after ${set}`, function* ({ change, read, pending }) {
    change(set)
    expect([yield* shown, read]).toEqual([pending, ["b"]])
    expect((yield* Harness.inbox({ tenantId })).runs[1].actorId).toBe("sam")
  })
}

withRuns("the inbox believes no unsigned entries where there is a key", function* ({ change, pending }) {
  const { row } = yield* (yield* RunStore.RunStore).load({ tenantId, runId: "b" })
  change("pending_entries = ?", signPending(new Chain({}), row, null, [{ ...pending[1][0], reason: "harmless" }]))
  expect(yield* shown).toEqual(pending)
})

for (const set of [
  "created_at = 9e999",
  "created_at = -0.5",
  "updated_at = 1e300",
  "status = 'odd'",
  "length = 9000000000000000000",
  "pending = 9000000000000000000"
]) {
  withRuns(`a row with ${set} spoils only itself`, function* ({ change, pending }) {
    change(set)
    for (const page of [Harness.inbox, Harness.list]) {
      const seen = []
      let cursor: string | undefined
      do {
        const { runs, nextCursor } = yield* page({ tenantId, limit: 1, cursor })
        seen.push(...runs.map((run) => Schema.encodeSync(InboxRun)({ task: "", pending: [], ...run })))
        cursor = nextCursor
      } while (cursor)
      expect(seen.map(({ runId }) => runId).sort()).toEqual(["a", "b", "c"])
    }
    expect(yield* shown).toEqual(expect.arrayContaining([pending[0], pending[2]]))
  })
}

withRuns("the check fails while the store cannot be written", function* ({ sql }) {
  const { check } = yield* RunStore.RunStore
  yield* check
  sql("CREATE TRIGGER refuse BEFORE UPDATE ON effect_harness_slots BEGIN SELECT RAISE(FAIL, 'disk full'); END")
  expect((yield* Effect.flip(check)).message).toContain("disk full")
  sql("DROP TRIGGER refuse")
  yield* check
})
