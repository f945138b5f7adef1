// A process that opens a store and does one job for each message from its parent.
import { Effect } from "effect"
import { PostgresStore } from "effect-harness/postgres"
import { SqliteStore } from "effect-harness/sqlite"
import { RunStore, type Service } from "../../src/store/RunStore.js"
import { creation, entry, following, range, spending, together } from "../../src/testing/storeContract/support.js"

const jobs = {
  start: (store: Service) => store.append(creation("t", `${process.pid}`, { sessionId: "s" })),

  /** Adds 50 entries to each of four runs, against other processes that do the same. */
  contend: (store: Service) =>
    together(
      range(4).map((n) =>
        Effect.gen(function* () {
          const won: Array<number> = []
          while (won.length < 50) {
            const run = yield* store.load({ tenantId: "t", runId: `r${n}` })
            const append = following(creation("t", `r${n}`, { length: run?.row.length ?? 0 }))
            const result = yield* store.append({ ...append, entries: [entry(append.expected, `${process.pid}`)] })
            if (result === "appended") won.push(append.expected)
          }
          return won
        })
      )
    ),

  /** Runs of its own, which take from and reserve on two of three counters. Gives how many were let through. */
  reserve: (store: Service) =>
    Effect.forEach(
      range(60),
      (n) => {
        const counters = ["a", "b", "c"].toSpliced(n % 3, 1)
        const run = creation("t", `${process.pid}-${n}`, { owner: 0, updatedAt: 0, dueAt: 1 })
        return store.append({
          ...run,
          tallies: [...counters, "total"].map((counter) => ({ counter, amount: n % 2, hold: 1 - (n % 2), max: 100 })),
          spending: counters.map((model) => ({ ...spending, day: "2026-12-01", agent: "agent", model }))
        })
      },
      { concurrency: 3 }
    ).pipe(Effect.map((results) => results.filter((result) => result === "appended").length)),

  /** A 4 MB append in the same commit as a small one, and then another small one. */
  overflow: (store: Service) =>
    Effect.gen(function* () {
      const large = { ...creation("t", "large"), entries: [entry(0, "1".repeat(4_000_000))] }
      const shared = yield* together(
        [large, creation("t", "beside")].map((append) => Effect.merge(store.append(append)))
      )
      return [...shared, yield* store.append(creation("t", "after"))]
    })
}

export interface Job {
  readonly name: keyof typeof jobs
  /** A file name or a PostgreSQL URL. */
  readonly location: string
}

process.on("message", ({ name, location }: Job) => {
  const layer = location.startsWith("postgres://")
    ? PostgresStore.layer({ url: location })
    : SqliteStore.layer({ filename: location })
  Effect.flatMap(RunStore, (store): Effect.Effect<unknown, unknown> => jobs[name](store))
    .pipe(Effect.provide(layer), Effect.merge, Effect.runPromise)
    .then((result) => process.send?.({ result }))
})
process.send?.({ result: "ready" })
