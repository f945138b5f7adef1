import { afterAll, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import type { RunStore } from "effect-harness"
import { PostgresStore } from "effect-harness/postgres"
import { vi } from "vitest"
import { range } from "../../src/testing/storeContract/support.js"
import { open } from "../store/support.js"
import { startPostgres } from "../support/postgres.js"

const server = await startPostgres()
afterAll(server.stop)

const key = { tenantId: `t"'\\😀`, runId: "r" }
const newDatabase = Effect.promise(() => server.createDatabase())
const until = (isDone: () => boolean | Promise<boolean>) => Effect.promise(() => vi.waitUntil(isDone, 30_000))

// With a pool of one, a listener that took its connection from there would stop all else.
const storeAt = (url: string) => open(PostgresStore.layer({ url, maxConnections: 1 }))

const listening = (store: RunStore.Service, to = key) => {
  const heard: Array<string> = []
  return Effect.as(
    store.listen(to, (text) => heard.push(text)),
    heard
  )
}

/** Publishes until a listener in another process has heard it. */
const reach = (store: RunStore.Service, heard: ReadonlyArray<string>, text: string) =>
  until(() => {
    store.publish(key, text)
    return heard.includes(text)
  })

const others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"

it.scoped("another process hears a run's texts once and in order, and no other tenant or schema does", () =>
  Effect.gen(function* () {
    const url = yield* newDatabase
    yield* Effect.promise(() => server.sql(url, "CREATE SCHEMA apart"))
    const [owner, reader] = [yield* storeAt(url), yield* storeAt(url)]
    const stranger = yield* listening(yield* storeAt(`${url}?options=-c%20search_path%3Dapart`))
    const foreign = yield* listening(reader, { ...key, tenantId: "other" })
    const [local, remote] = [yield* listening(owner), yield* listening(reader)]
    yield* reach(owner, remote, "ready")

    const texts = [...range(2_000).map((n) => `${n} é😀\0\ud800"\\`), ...range(3).map(() => "x".repeat(7_000))]
    for (const text of [...texts, "too long".repeat(1_000), "end"]) owner.publish(key, text)
    yield* until(() => remote.includes("end"))
    expect(remote.filter((text) => text !== "ready")).toEqual([...texts, "end"])
    expect(local.filter((text) => text !== "ready")).toHaveLength(texts.length + 2)
    expect([stranger, foreign]).toEqual([[], []])
    expect(yield* reader.load(key)).toBeUndefined()
  })
)

it.scoped("a listener whose word reaches the owner late still gets the first text", () =>
  Effect.gen(function* () {
    const url = yield* newDatabase
    const [owner, reader] = [yield* storeAt(url), yield* storeAt(url)]
    yield* reach(owner, yield* listening(reader), "ready")
    const later = { ...key, runId: "later" }
    owner.publish(later, "first")
    const heard = yield* listening(reader, later)
    yield* until(() => heard.length > 0)
    expect(heard).toEqual(["first"])
  })
)

it.scoped("texts flow again after a restart of the server, and closing leaves no connection", () =>
  Effect.gen(function* () {
    const url = yield* newDatabase
    yield* Effect.gen(function* () {
      const [owner, reader] = [yield* storeAt(url), yield* storeAt(url)]
      const heard = yield* listening(reader)
      yield* reach(owner, heard, "before")
      yield* Effect.promise(() => server.restart({ whileDown: async () => owner.publish(key, "lost") }))
      yield* reach(owner, heard, "after")
      expect(heard.at(-1)).toBe("after")
    }).pipe(Effect.scoped)
    yield* until(async () => (await server.sql(url, `SELECT COUNT(*) ${others}`)) === "0")
  })
)
