import { existsSync, readFileSync, writeFileSync } from "node:fs"
import { dirname } from "node:path"
import { expect, it } from "@effect/vitest"
import { DatabaseSync } from "@photostructure/sqlite"
import { Config, ConfigProvider, Effect, Fiber } from "effect"
import type { RunStore } from "effect-harness"
import { SqliteStore } from "effect-harness/sqlite"
import { dialect } from "../../src/store/sql/sqlite.js"
import { connect, hasWalResetFix } from "../../src/store/sql/sqliteConnection.js"
import { creation, entry, following, range } from "../../src/testing/storeContract/support.js"
import { sqlSuite } from "./sqlSuite.js"
import { failureToOpen, open, temporaryFiles } from "./support.js"

const newFile = temporaryFiles()
const layer = (filename: string) => SqliteStore.layer({ filename })

const exec = async (filename: string, sql: string) => {
  const db = new DatabaseSync(filename)
  db.exec(sql)
  db.close()
}

const { startWorker } = sqlSuite({
  dialect,
  layer,
  newLocation: async () => newFile(),
  exec,
  explain: async (filename, { sql, values }) => {
    const connection = await connect(filename, 1000)
    const plan = connection.all({ sql: `EXPLAIN QUERY PLAN ${sql}`, values }).join("\n")
    connection.close()
    return plan
  },
  fullScan: /SCAN (store\.)?effect_harness/,
  sort: /TEMP B-TREE/
})

it("commits through a write-ahead log that is synced in full", async () => {
  const connection = await connect(newFile(), 1000)
  const pragma = (name: string) => connection.all({ sql: `PRAGMA store.${name}`, values: [] })
  expect([pragma("journal_mode"), pragma("synchronous"), pragma("fullfsync")]).toEqual([[["wal"]], [[2]], [[1]]])
  connection.close()
})

it("knows which versions of SQLite have the fix for lost commits", () => {
  const fixed = ["3.44.6", "3.50.7", "3.51.3", "3.51.10", "3.52.0", "3.100.0", "4.0.0"]
  const unfixed = ["2.99.9", "3.7.17", "3.44.5", "3.45.1", "3.49.9", "3.50.6", "3.51.2", ""]
  expect([...unfixed, ...fixed].filter(hasWalResetFix)).toEqual(fixed)
})

it.effect("says why a file cannot be opened, and leaves it as it was", () =>
  Effect.gen(function* () {
    const text = newFile()
    writeFileSync(text, "order,total\n".repeat(100))
    for (const [filename, reason] of [
      [`${newFile()}/runs.db`, /the folder .* does not exist/],
      [dirname(text), /not a file/],
      [text, /not a database/],
      ["", /name is empty/]
    ] as const) {
      const error = yield* failureToOpen(layer(filename))
      expect(error).toMatchObject({ _tag: "StoreError", operation: "open", message: expect.stringMatching(reason) })
    }
    expect(readFileSync(text, "utf8")).toBe("order,total\n".repeat(100))
  })
)

it.scoped("takes any file name, from Config too, and :memory:", () =>
  Effect.gen(function* () {
    const filename = `${newFile()} it's ?mode=ro é`
    const configured = open(SqliteStore.layerConfig({ filename: Config.string("FILE") })).pipe(
      Effect.withConfigProvider(ConfigProvider.fromJson({ FILE: filename }))
    )
    for (const store of [yield* configured, yield* open(layer(":memory:"))]) {
      expect(yield* store.append(creation("t", "r"))).toBe("appended")
    }
    expect(existsSync(filename)).toBe(true)
  })
)

it.scoped("a full disk fails only the append that does not fit", () =>
  Effect.gen(function* () {
    const location = newFile()
    const worker = yield* startWorker(1000)
    expect(yield* worker.run({ name: "overflow", location })).toMatchObject([
      { _tag: "StoreError", message: expect.stringContaining("disk") },
      "appended",
      "appended"
    ])
  })
)

it.scoped("waits for another connection's lock without stopping the process, up to the timeout", () =>
  Effect.gen(function* () {
    const filename = newFile()
    const patient = yield* open(layer(filename))
    const hasty = yield* open(SqliteStore.layer({ filename, lockTimeout: "20 millis" }))
    const holder = new DatabaseSync(filename)
    holder.exec("BEGIN IMMEDIATE")
    const waiting = yield* Effect.fork(patient.append(creation("t", "a")))
    expect((yield* Effect.flip(hasty.append(creation("t", "b")))).message).toContain("locked")
    const removal = yield* Effect.fork(patient.remove({ tenantId: "t" }))
    expect(yield* patient.list({ tenantId: "t", limit: 1 })).toEqual([])
    holder.exec("COMMIT")
    holder.close()
    expect(yield* Fiber.join(waiting)).toBe("appended")
    expect((yield* Fiber.join(removal)).removed).toBe(0)
    expect(yield* hasty.append(creation("t", "b"))).toBe("appended")
  })
)

it.scoped("a damaged byte is read as a replacement character", () =>
  Effect.gen(function* () {
    const filename = newFile()
    const store = yield* open(layer(filename))
    const append = creation("t", "r")
    yield* store.append(append)
    yield* Effect.promise(() => exec(filename, "UPDATE effect_harness_entries SET body = CAST(x'22ff22' AS TEXT)"))
    expect((yield* store.load(append.row))?.entries[0]?.body).toBe('"\ufffd"')
  })
)

it.effect("closing leaves one file, in which 3,000 entries of 200 bytes take under 1 MB whatever the ids", () =>
  Effect.gen(function* () {
    const filename = newFile()
    yield* Effect.gen(function* () {
      const store = yield* open(layer(filename))
      let append = creation("t".repeat(256), "r".repeat(256), { length: 30 })
      for (const _ of range(100)) {
        const entries = append.entries.map(({ sequence }) => entry(sequence, "1".repeat(200)))
        expect(yield* store.append({ ...append, entries })).toBe("appended")
        append = following(append, { length: append.row.length + 30 })
      }
    }).pipe(Effect.scoped)
    expect(existsSync(`${filename}-wal`)).toBe(false)
    expect(readFileSync(filename).length).toBeLessThan(1_000_000)
  })
)

it.effect("a removed run leaves neither its text nor its id in the file", () =>
  Effect.gen(function* () {
    const filename = newFile()
    const entries = [entry(0, '"a diagnosis"'), entry(1, JSON.stringify("a long diagnosis ".repeat(2_000)))]
    const textAfter = (change: (store: RunStore.Service) => Effect.Effect<unknown, unknown>) =>
      Effect.map(Effect.scoped(Effect.flatMap(open(layer(filename)), change)), () => readFileSync(filename, "latin1"))
    const stored = yield* textAfter((store) => store.append({ ...creation("t", "patient-7", { length: 2 }), entries }))
    const removed = yield* textAfter((store) => store.remove({ tenantId: "t", includeOpen: true }))
    const found = (text: string) => ["diagnosis", "patient-7"].filter((word) => text.includes(word))
    expect([found(stored), found(removed)]).toEqual([["diagnosis", "patient-7"], []])
  })
)
