import { execFileSync } from "node:child_process"
import { once } from "node:events"
import { readFileSync } from "node:fs"
import { type AddressInfo, connect, createServer, type Socket } from "node:net"
import { TLSSocket } from "node:tls"
import { inspect } from "node:util"
import { PgClient } from "@effect/sql-pg"
import { afterAll, beforeAll, expect, it } from "@effect/vitest"
import { Config, ConfigProvider, Effect, Either, Fiber, Redacted, String as Text } from "effect"
import type { RunStore } from "effect-harness"
import { PostgresStore } from "effect-harness/postgres"
import { vi } from "vitest"
import type { Query } from "../../src/store/sql/Database.js"
import { dialect } from "../../src/store/sql/postgres.js"
import * as Queries from "../../src/store/sql/queries.js"
import * as Removal from "../../src/store/sql/removal.js"
import * as Search from "../../src/store/sql/search.js"
import { creation, following, range } from "../../src/testing/storeContract/support.js"
import { sqlSuite } from "../store/sqlSuite.js"
import { failureToOpen, open, temporaryFiles } from "../store/support.js"
import { type PostgresServer, startPostgres } from "../support/postgres.js"

let server: PostgresServer
beforeAll(async () => {
  server = await startPostgres()
})
afterAll(() => server?.stop())

const newFile = temporaryFiles()
const layer = (url: string) => PostgresStore.layer({ url })
const newDatabase = Effect.promise(() => server.createDatabase())

const explain = (url: string, { sql, values }: Query) =>
  Effect.gen(function* () {
    const client = yield* PgClient.PgClient
    yield* client`ANALYZE effect_harness_runs, effect_harness_entries, effect_harness_labels`
    return (yield* client.unsafe(`EXPLAIN ${sql}`, values).values).join("\n")
  }).pipe(Effect.provide(PgClient.layer({ url: Redacted.make(url) })), Effect.runPromise)

/** The URL of a database by way of a relay, which `onClient` connects to the server. */
const relayTo = Effect.fnUntraced(function* (url: string, onClient: (client: Socket, upstream: Socket) => void) {
  const relay = createServer((client) => {
    const upstream = connect(server.port, "127.0.0.1")
    client.on("error", () => upstream.destroy())
    upstream.on("error", () => client.destroy())
    onClient(client, upstream)
  }).listen(0, "127.0.0.1")
  yield* Effect.addFinalizer(() => Effect.sync(() => relay.close()))
  yield* Effect.promise(() => once(relay, "listening"))
  return url.replace(`:${server.port}/`, `:${(relay.address() as AddressInfo).port}/`)
})

sqlSuite({
  dialect,
  layer,
  newLocation: () => server.createDatabase(),
  exec: (url, sql) => server.sql(url, sql),
  explain,
  fullScan: /Seq Scan/,
  sort: /Sort/
})

it.effect("uses the right index for a tenant that the planner's statistics have not seen", () =>
  Effect.gen(function* () {
    const url = yield* newDatabase
    const old = range(5000).map((n) => creation(`old${n % 5}`, `r${n}`, { status: "succeeded", sessionId: `s${n}` }))
    yield* Effect.flatMap(open(layer(url)), ({ append }) => Effect.forEach(old, append, { concurrency: "unbounded" }))
    const key = { tenantId: "new", runId: "r" }
    for (const query of [
      Queries.load(dialect, key, 0),
      Queries.renewLease(key, 0, 0),
      Removal.removable(dialect, key, "run_id")
    ]) {
      expect(yield* Effect.promise(() => explain(url, query))).toContain("effect_harness_runs_key")
    }
    const page = Search.page(dialect, { tenantId: "new", status: "failed", limit: 9 }, "status")
    expect(yield* Effect.promise(() => explain(url, page))).toContain("effect_harness_runs_status")
  }).pipe(Effect.scoped)
)

it.effect("says why it cannot connect, and never repeats the password", () =>
  Effect.gen(function* () {
    const host = `127.0.0.1:${server.port}`
    for (const [url, reason] of [
      [`postgres://postgres:hunter2@${host}/missing`, /"missing" does not exist/],
      [`postgres://nobody:hunter2@${host}/postgres`, /"nobody" does not exist/],
      ["postgres://postgres:hunter2@127.0.0.1:port/postgres", /Invalid URL/],
      [`postgres://${host}/postgres&password=hunter2`, /expected a URL/],
      [`postgres:hunter2@${host}/postgres`, /expected a URL/],
      ["host=127.0.0.1 password=hunter2", /expected a URL/],
      [`postgres://postgres:hunter2@${host}/postgres?schema=agents`, /ignores \?schema=.*\?options=/],
      [`postgres://postgres:hunter2@${host}/postgres?sslmode=disable&search_path=a`, /ignores \?search_path=/],
      ["", /expected a URL/]
    ] as const) {
      const error = yield* failureToOpen(layer(url))
      expect(error).toMatchObject({ _tag: "StoreError", operation: "open", message: expect.stringMatching(reason) })
      expect(inspect(error, { depth: null, showHidden: true })).not.toContain("hunter2")
    }
  })
)

for (const mode of ["fast", "immediate"] as const) {
  it.scopedLive(`a restart (${mode}) under load gives typed errors, loses nothing, and the store goes on`, () =>
    Effect.gen(function* () {
      const url = yield* newDatabase
      const [store, observer] = [yield* open(layer(url)), yield* open(layer(url))]
      let heard = 0
      yield* observer.watch({ tenantId: "t", runId: "r0" }, (length) => {
        heard = length
      })
      const acknowledged = range(20).map(() => 0)
      const failures: Array<string> = []
      let isLoaded = true
      const write = Effect.fnUntraced(function* (n: number) {
        const length = (yield* store.load({ tenantId: "t", runId: `r${n}` }))?.row.length ?? 0
        expect(length).toBeGreaterThanOrEqual(acknowledged[n] ?? 0)
        const result = yield* store.append(following(creation("t", `r${n}`, { length })))
        if (result === "appended") acknowledged[n] = length + 1
      })
      const writers = yield* Effect.forkAll(
        range(20).map(
          Effect.fnUntraced(function* (n) {
            while (isLoaded) {
              const result = yield* Effect.either(write(n))
              if (Either.isLeft(result)) failures.push(result.left.message)
              yield* Effect.sleep("5 millis")
            }
          })
        )
      )
      const until = (condition: () => boolean) => vi.waitUntil(condition, 60_000)
      yield* Effect.promise(async () => {
        await until(() => acknowledged.every((length) => length > 3))
        await server.restart({ mode, whileDown: () => until(() => failures.some((text) => /ECONNREFUSED/.test(text))) })
        const before = [...acknowledged]
        await until(() => acknowledged.every((length, n) => length > (before[n] ?? 0) + 3))
      })
      isLoaded = false
      yield* Fiber.join(writers)
      yield* Effect.promise(() => until(() => heard === acknowledged[0]))
      const runs = yield* Effect.forEach(range(20), (n) => store.load({ tenantId: "t", runId: `r${n}` }))
      expect(runs.map((run) => run?.entries.length)).toEqual(acknowledged)
    })
  )
}

it.scopedLive("an acknowledged append survives a crash of a server that is set not to wait for the disk", () =>
  Effect.gen(function* () {
    const hasty = yield* Effect.acquireRelease(
      Effect.promise(() => startPostgres({ synchronous_commit: "off", wal_writer_delay: "10s" })),
      ({ stop }) => Effect.promise(stop)
    )
    const url = yield* Effect.promise(() => hasty.createDatabase())
    const first = creation("t", "r")
    yield* Effect.scoped(
      Effect.flatMap(open(layer(url)), ({ append }) => Effect.forEach([first, following(first)], append))
    )
    yield* Effect.promise(() => hasty.restart({ mode: "immediate" }))
    expect((yield* (yield* open(layer(url))).load(first.row))?.entries).toHaveLength(2)
  })
)

it.scoped("an append whose answer is lost fails in time, holds no lock, and is not sent again", () =>
  Effect.gen(function* () {
    const url = yield* newDatabase
    let isSilent = false
    const relayed = yield* relayTo(url, (client, upstream) => {
      client.pipe(upstream)
      upstream.on("data", (data) => isSilent || client.write(data)).on("end", () => client.end())
    })
    const store = yield* open(PostgresStore.layer({ url: relayed, timeout: "2 seconds" }))
    const other = yield* open(layer(url))

    const first = creation("t", "r")
    const second = following(first)
    isSilent = true
    const lost = yield* Effect.fork(Effect.flip(store.append(first)))
    yield* Effect.repeat(other.load(first.row), { until: (run) => run !== undefined })
    expect(yield* other.append(second)).toBe("appended")
    expect((yield* Fiber.join(lost)).message).toContain("silent")
    isSilent = false
    expect(yield* store.append(following(second))).toBe("appended")
  })
)

it.scoped("shares a client that renames columns, and commits outside the caller's transaction", () =>
  Effect.gen(function* () {
    const url = Redacted.make(yield* newDatabase)
    const first = creation("t", "r", { owner: 0 })
    yield* Effect.gen(function* () {
      const client = yield* PgClient.PgClient
      const store = yield* open(PostgresStore.layerFromClient())
      const work = Effect.all([store.append(first), store.renewLease(first.row, 0, 5), Effect.fail("roll back")])
      expect(yield* Effect.flip(client.withTransaction(work))).toBe("roll back")
      expect((yield* store.load(first.row))?.row).toEqual({ ...first.row, dueAt: 5 })
    }).pipe(Effect.provide(PgClient.layer({ url, transformResultNames: Text.snakeToCamel })))
  })
)

/** Works with a store and a client that have one connection between them. */
const onOneConnection = <E>(work: (store: RunStore.Service, client: PgClient.PgClient) => Effect.Effect<void, E>) =>
  Effect.flatMap(newDatabase, (url) =>
    Effect.all([open(PostgresStore.layerFromClient()), PgClient.PgClient]).pipe(
      Effect.flatMap((both) => work(...both)),
      Effect.scoped,
      Effect.provide(PgClient.layer({ url: Redacted.make(url), maxConnections: 1 }))
    )
  )

it.effect.each([
  ["has lost its prepared statements", 1, "DEALLOCATE ALL"],
  ["has another client's", 0, "PREPARE effect_harness_keep_plans AS SELECT 1"]
] as const)("appends each entry once on a connection that %s, as behind a pooler", ([, before, meddling]) =>
  onOneConnection(
    Effect.fnUntraced(function* (store, client) {
      const prepared = Effect.map(client`SELECT 1 FROM pg_prepared_statements`, ({ length }) => length)
      for (const n of range(before)) yield* store.append(creation("t", `before${n}`))
      expect(yield* prepared).toBe(2 * before)
      yield* client.unsafe(meddling)
      const first = { ...creation("t", "r"), tallies: [{ counter: "c", amount: 1 }] }
      expect(yield* Effect.forEach([creation("t", "plain"), first, following(first)], store.append)).toEqual(
        Array(3).fill("appended")
      )
      expect(yield* store.counters({ tenantId: "t", counters: ["c"], now: 0 })).toEqual([{ used: 1, held: 0 }])
      expect(yield* prepared).toBe(0)
    })
  )
)

it.effect("keeps no plan that reads a table whole, though it was made while the table was small", () =>
  onOneConnection(
    Effect.fnUntraced(function* (store, client) {
      const appendTo = Effect.fnUntraced(function* (...runIds: Array<string>) {
        const tallies = [{ counter: "c", amount: 1, hold: 0, max: 100 }]
        const firsts = runIds.map((runId) => ({ ...creation("t", runId), tallies }))
        for (const batch of [firsts, firsts.map((first) => following(first))])
          yield* Effect.forEach(batch, store.append, { concurrency: "unbounded" })
      })
      const wholeReads = Effect.zipRight(
        client`SELECT pg_stat_force_next_flush()`,
        client`SELECT relname, seq_scan FROM pg_stat_user_tables WHERE relname NOT LIKE '%subscriptions' ORDER BY 1`
      )
      yield* appendTo("first")
      yield* client`ANALYZE`
      const before = yield* wholeReads
      yield* appendTo("alone")
      yield* appendTo("one", "two")
      expect(yield* wholeReads).toEqual(before)
    })
  )
)

it.scoped("a role that may not create tables can use a migrated database, named by Config", () =>
  Effect.gen(function* () {
    const url = yield* newDatabase
    yield* Effect.scoped(open(layer(url)))
    const grant = "GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO app"
    yield* Effect.promise(() => server.sql(url, `CREATE ROLE app LOGIN; ${grant}`))
    const store = yield* open(PostgresStore.layerConfig({ url: Config.redacted("URL") })).pipe(
      Effect.withConfigProvider(ConfigProvider.fromJson({ URL: url.replace("postgres@", "app@") }))
    )
    expect(yield* store.append(creation("t", "r"))).toBe("appended")
    expect(yield* store.remove({ tenantId: "t", includeOpen: true, freeIds: true })).toEqual({ removed: 1, spared: 0 })
    expect(yield* Effect.promise(() => server.sql(url, "SELECT COUNT(*) FROM effect_harness_entries"))).toBe("0")
  })
)

it.scoped("keeps its tables in the first schema of the path, whatever a later one holds", () =>
  Effect.gen(function* () {
    const url = yield* newDatabase
    const first = creation("t", "r")
    yield* (yield* open(layer(url))).append(first)
    yield* Effect.promise(() => server.sql(url, "CREATE SCHEMA agents"))
    const store = yield* open(layer(`${url}?options=-c%20search_path%3Dagents,public`))
    expect([yield* store.append(first), yield* store.append(following(first))]).toEqual(["appended", "appended"])
    const lengths = "SELECT a.length, p.length FROM agents.effect_harness_runs a, public.effect_harness_runs p"
    expect(yield* Effect.promise(() => server.sql(url, lengths))).toBe("2|1")
  })
)

it.scoped("refuses a private certificate, and names two settings that work", () =>
  Effect.gen(function* () {
    const [key, cert] = [newFile(), newFile()]
    const request =
      "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost,IP:127.0.0.1"
    execFileSync("openssl", [...request.split(" "), "-keyout", key, "-out", cert], { stdio: "ignore" })
    const url = yield* relayTo(yield* newDatabase, (client, upstream) =>
      client.once("data", () => {
        client.write("S")
        const secure = new TLSSocket(client, { isServer: true, key: readFileSync(key), cert: readFileSync(cert) })
        secure.on("error", () => {}).on("close", () => upstream.destroy())
        secure.pipe(upstream).pipe(secure)
      })
    )
    const { message } = yield* failureToOpen(layer(`${url}?sslmode=require`))
    const settings = message.match(/\?\S+/g) ?? []
    expect([message, settings.length]).toEqual([expect.stringContaining("self-signed certificate"), 2])
    for (const [n, setting] of settings.entries()) {
      const store = yield* open(layer(url + setting.replace("<file>", cert)))
      expect(yield* store.append(creation("t", `r${n}`))).toBe("appended")
    }
  })
)

it.scopedLive("a start that began before its run's deletion committed is refused", () =>
  Effect.gen(function* () {
    const url = yield* newDatabase
    const store = yield* open(layer(url))
    const first = creation("t", "r", { status: "succeeded" })
    yield* store.append(first)
    // The run is as a migrated one, whose id is not yet taken, and its deletion stops short of the commit.
    const prepare = `DELETE FROM effect_harness_used_ids;
      CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
      CREATE TRIGGER hold AFTER DELETE ON effect_harness_runs EXECUTE FUNCTION hold()`
    yield* Effect.promise(() => server.sql(url, prepare))
    const racers = yield* Effect.flatMap(PgClient.PgClient, (client) => {
      const blocked = (count: number) =>
        Effect.repeat(client`SELECT 1 FROM pg_locks WHERE NOT granted`, { until: ({ length }) => length === count })
      return Effect.gen(function* () {
        yield* client`SELECT pg_advisory_xact_lock(1)`
        const removal = yield* Effect.zipLeft(Effect.forkDaemon(store.remove({ tenantId: "t" })), blocked(1))
        return Fiber.zip(removal, yield* Effect.zipLeft(Effect.forkDaemon(store.append(first)), blocked(2)))
      }).pipe(client.withTransaction)
    }).pipe(Effect.provide(PgClient.layer({ url: Redacted.make(url) })))
    expect(yield* Fiber.join(racers)).toEqual([{ removed: 1, spared: 0 }, "deleted"])
  })
)
