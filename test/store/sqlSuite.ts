import { expect, it } from "@effect/vitest"
import { Effect, type Layer } from "effect"
import { vi } from "vitest"
import type { StoreError } from "../../src/contract/StoreError.js"
import type { RunStore } from "../../src/store/RunStore.js"
import type { Dialect, Query } from "../../src/store/sql/Database.js"
import * as Dispatching from "../../src/store/sql/dispatching.js"
import * as Queries from "../../src/store/sql/queries.js"
import * as Removal from "../../src/store/sql/removal.js"
import * as Search from "../../src/store/sql/search.js"
import { creation, entry, following, range, spending } from "../../src/testing/storeContract/support.js"
import { failureToOpen, open, storeWorkers } from "./support.js"

export interface Subject {
  readonly dialect: Dialect
  readonly newLocation: () => Promise<string>
  readonly layer: (location: string) => Layer.Layer<RunStore, StoreError>
  readonly exec: (location: string, sql: string) => Promise<unknown>
  readonly explain: (location: string, query: Query) => Promise<string>
  /** Matches a plan that reads a whole table. */
  readonly fullScan: RegExp
  /** Matches a plan that sorts. */
  readonly sort: RegExp
}

const all = { concurrency: "unbounded" } as const

/** What both databases must do beyond the store contract. */
export const sqlSuite = ({ dialect, newLocation, layer, exec, explain, fullScan, sort }: Subject) => {
  const location = Effect.promise(newLocation)
  const startWorker = storeWorkers()

  it.scoped(
    "processes start together on an empty database, contend for runs with no append lost, and fill a quota exactly",
    () =>
      Effect.gen(function* () {
        const workers = yield* Effect.forEach(range(4), () => startWorker(), all)
        for (const _ of range(10)) {
          const job = { name: "start", location: yield* location } as const
          const results = yield* Effect.forEach(workers, (worker) => worker.run(job), all)
          expect(results.toSorted()).toEqual(["appended", "session_busy", "session_busy", "session_busy"])
        }

        const job = { name: "contend", location: yield* location } as const
        const pair = workers.slice(0, 2)
        const won = yield* Effect.forEach(pair, (worker) => worker.run(job), all)
        const store = yield* open(layer(job.location))
        const runs = yield* Effect.forEach(range(4), (n) => store.load({ tenantId: "t", runId: `r${n}` }))
        const stored = pair.map(({ pid }) =>
          runs.map((run) => run?.entries.filter(({ body }) => body === `${pid}`).map(({ sequence }) => sequence))
        )
        expect(stored).toEqual(won)
        expect(runs.map((run) => run?.row.length)).toEqual([100, 100, 100, 100])

        const reserved = yield* Effect.forEach(workers, (worker) => worker.run({ ...job, name: "reserve" }), all)
        const [level] = yield* store.counters({ tenantId: "t", counters: ["total"], now: 0 })
        expect(reserved.reduce((sum: number, runs) => sum + Number(runs), 0)).toBe(100)
        expect(level && level.used + level.held).toBe(100)
        expect(yield* store.usage({ tenantId: "t", by: "day" })).toMatchObject([{ calls: 200 * spending.calls }])
      })
  )

  it.scoped("a watcher hears of another connection's changes while the test clock stands still", () =>
    Effect.gen(function* () {
      const shared = yield* location
      const [here, there] = [yield* open(layer(shared)), yield* open(layer(shared))]
      const first = creation(`t"'\\😀`, "007")
      const lengths: Array<number> = []
      const hears = (length: number) => Effect.promise(() => vi.waitUntil(() => lengths.at(-1) === length, 20_000))
      yield* there.append(first)
      yield* here.watch({ tenantId: "no\0database\ud800takes this", runId: "r" }, () => {})
      yield* here.watch(first.row, (length) => lengths.push(length))
      yield* hears(1)
      yield* there.append(following(first, { length: 4 }))
      yield* hears(4)
      yield* there.remove({ tenantId: first.row.tenantId, includeOpen: true })
      yield* hears(0)
      expect(lengths).toEqual([1, 4, 0])
    })
  )

  it.scoped("an append that the database rejects fails alone, and leaves nothing behind", () =>
    Effect.gen(function* () {
      const store = yield* open(layer(yield* location))
      const broken = { ...creation("t", "broken", { length: 2 }), entries: [entry(0), entry(0)] }
      const results = yield* Effect.all(
        [store.append(creation("t", "a")), Effect.flip(store.append(broken)), store.append(creation("t", "b"))],
        all
      )
      expect(results).toMatchObject(["appended", { _tag: "StoreError", operation: "append" }, "appended"])
      expect(yield* store.load(broken.row)).toBeUndefined()
    })
  )

  it.scoped("removes nothing for a date that is not valid", () =>
    Effect.gen(function* () {
      const store = yield* open(layer(yield* location))
      yield* store.append(creation("t", "r", { status: "succeeded" }))
      const error = yield* Effect.flip(store.remove({ tenantId: "t", updatedBefore: Date.parse("last year") }))
      expect(error.message).toContain("NaN")
      expect(yield* store.list({ tenantId: "t", limit: 9 })).toHaveLength(1)
    })
  )

  it.effect("refuses a schema from a later release", () =>
    Effect.gen(function* () {
      const newer = yield* location
      yield* Effect.scoped(open(layer(newer)))
      yield* Effect.promise(() => exec(newer, "INSERT INTO effect_harness_migrations VALUES (99)"))
      expect((yield* failureToOpen(layer(newer))).message).toMatch(/schema version 99.*Upgrade/)
    })
  )

  it.effect("a migration that fails leaves nothing half done", () =>
    Effect.gen(function* () {
      const taken = yield* location
      yield* Effect.promise(() => exec(taken, "CREATE TABLE effect_harness_entries (mine INTEGER)"))
      expect((yield* failureToOpen(layer(taken))).message).toMatch(/effect_harness_entries.* already exists/)
      yield* Effect.promise(() => exec(taken, "DROP TABLE effect_harness_entries"))
      const store = open(layer(taken))
      expect(yield* Effect.scoped(Effect.flatMap(store, ({ append }) => append(creation("t", "r"))))).toBe("appended")
    })
  )

  it.scoped("closing waits for an append under way, and refuses later ones", () =>
    Effect.gen(function* () {
      const shared = yield* location
      const first = creation("t", "r")
      const closed = yield* Effect.scoped(
        Effect.tap(open(layer(shared)), (store) => void Effect.runFork(store.append(first)))
      )
      expect((yield* Effect.flip(closed.append(following(first)))).message).toContain("the store is closed")
      expect((yield* (yield* open(layer(shared))).load(first.row))?.row).toEqual(first.row)
    })
  )

  it.effect("every query goes through its index, and a page needs no sort", () =>
    Effect.gen(function* () {
      const full = yield* location
      const paused = range(5000).map((n) =>
        creation("t", `r${n}`, {
          status: n < 50 ? "failed" : "waiting_for_approval",
          sessionId: `s${n}`,
          actorId: `a${n % 20}`,
          pending: n % 10 === 0 ? 1 : 0,
          createdAt: n,
          queued: n % 50 === 0,
          dueAt: n
        })
      )
      yield* Effect.scoped(
        Effect.flatMap(open(layer(full)), (store) =>
          Effect.forEach(paused, (run) => store.append({ ...run, labels: ["x", run.row.runId] }), all)
        )
      )
      const key = { tenantId: "t", runId: "r70" }
      const page = { tenantId: "t", limit: 10, after: { createdAt: 4000, runId: "r" } }
      const status = "waiting_for_approval"
      const setback = { retryAt: 1, tries: 1, crashes: 0, stalled: null }
      const pages: Array<[string, Query]> = [
        ["newest", Search.page(dialect, page, undefined)],
        ["inbox", Search.page(dialect, { ...page, pending: true }, undefined)],
        ["actor", Search.page(dialect, { ...page, actorId: "a7", agent: "agent", from: 1, to: 9000 }, "actor_id")],
        ["agent", Search.page(dialect, { ...page, agent: "agent" }, "agent")],
        ["queue", Dispatching.queue({ tenantId: "t", agents: ["agent"], limit: 10 })],
        ["due", Queries.due(dialect, { now: 4000, limit: 10, agents: ["agent"] })],
        ["due", Queries.due(dialect, { now: 4000, limit: 10, after: { ...key, dueAt: 2000, setback: null } })]
      ]
      const lookups: Array<[string, Query]> = [
        ["status", Search.page(dialect, { ...page, status: "failed" }, "status")],
        ["tree", Search.page(dialect, { ...page, rootId: "r70" }, "root_id")],
        ...Removal.deletions(dialect, { tenantId: "t", updatedBefore: 1 }, [[70, "r70"]]).map(
          (query): [string, Query] => ["tree", query]
        ),
        ["session", Search.page(dialect, { ...page, sessionId: "s70", status, pending: true }, "session_id")],
        [
          "session",
          Queries.loadSession({ tenantId: "t", sessionId: "s70", actorId: "actor", before: "r70", limit: 10 })
        ],
        ["session_order", Queries.placeInSession(key)],
        ["key", Queries.load(dialect, key, 0)],
        ["key", Queries.renewLease(key, 0, 0)],
        ["key", Queries.changedLengths(dialect, [{ key, told: 1 }])],
        ["key", Removal.removable(dialect, { ...key, updatedBefore: 1 }, "run_id")],
        ["key", Queries.position({ ...key, rootId: null })],
        ["key", Dispatching.postpone(dialect, [{ row: { ...key, length: 1, setback: null }, setback }])],
        ["queue", Dispatching.queueLengths("t")],
        ["session", Removal.countSpared(dialect, { tenantId: "t", sessionId: "s70" }, "session_id")],
        ["inbox", Removal.countSpared(dialect, { tenantId: "small", updatedBefore: 1 }, undefined)],
        ["newest", Removal.removable(dialect, { tenantId: "small", includeOpen: true }, undefined)],
        ["ended", Removal.removable(dialect, { tenantId: "t", updatedBefore: 1 }, undefined)]
      ]
      const labelled = Search.page(dialect, { ...page, labels: ["x", "y"], status }, { label: "x" })
      const byLabel = yield* Effect.promise(() => explain(full, labelled))
      expect(byLabel).toContain("effect_harness_labels_newest")
      expect(byLabel).not.toMatch(fullScan)
      for (const check of [...pages, ...lookups]) {
        const plan = yield* Effect.promise(() => explain(full, check[1]))
        expect(plan).toContain(`effect_harness_runs_${check[0]}`)
        expect(plan).not.toMatch(fullScan)
        if (pages.includes(check)) expect(plan).not.toMatch(sort)
      }
    })
  )

  return { startWorker }
}
