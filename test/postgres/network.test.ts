import { PgClient } from "@effect/sql-pg"
import { afterAll, describe, expect, it } from "@effect/vitest"
import { type Duration, Effect, Exit, Fiber, Layer, Redacted, Scope } from "effect"
import type { RunStore, StoreError } from "effect-harness"
import { PostgresStore } from "effect-harness/postgres"
import { creation, entry, following } from "../../src/testing/storeContract/support.js"
import { open } from "../store/support.js"
import { startPostgres } from "../support/postgres.js"
import { type Fault, type Relay, startRelay } from "../support/relay.js"

const server = await startPostgres()
afterAll(server.stop)

/** So long that a test which had to wait for it would fail. */
const never = "1 hour"

const ownPool = (url: string, timeout: Duration.DurationInput = never, maxConnections?: number) =>
  PostgresStore.layer({ url, timeout, maxConnections })

const sharedPool = (url: string, timeout: Duration.DurationInput = never, maxConnections?: number) =>
  Layer.provide(PostgresStore.layerFromClient({ timeout }), PgClient.layer({ url: Redacted.make(url), maxConnections }))

const newLink = Effect.promise(async () => {
  const url = await server.createDatabase()
  return { url, relay: await startRelay(url) }
})

/** Begins an operation, and gives its fiber once the fault has struck it. */
const strike = Effect.fnUntraced(function* <A, E>(relay: Relay, fault: Fault, operation: Effect.Effect<A, E>) {
  const struck = relay.arm(fault)
  const fiber = yield* Effect.forkDaemon(operation)
  yield* Effect.promise(() => struck)
  return fiber
})

const unlucky = creation("unlucky", "r")
const silentConnection: Fault = { at: "unlucky", silences: "connection" }

describe.each([
  ["its own pool", ownPool],
  ["the application's pool", sharedPool]
])("a store on %s", (_, layer) => {
  const openAt = (...options: Parameters<typeof layer>) => open<unknown, never>(layer(...options))

  it.scopedLive("appends past a connection that has gone silent", () =>
    Effect.gen(function* () {
      const { relay } = yield* newLink
      const store = yield* openAt(relay.url)
      const stuck = yield* strike(relay, silentConnection, store.append(unlucky))
      const first = creation("other", "r")
      expect(yield* Effect.forEach([first, following(first)], store.append)).toEqual(["appended", "appended"])
      expect(stuck.unsafePoll()).toBeNull()
      relay.close()
    })
  )

  it.scopedLive("fails the append on a silent connection, and does not use that connection again", () =>
    Effect.gen(function* () {
      const { relay } = yield* newLink
      const store = yield* openAt(relay.url, "2 seconds", 1)
      const stuck = yield* strike(relay, silentConnection, Effect.flip(store.append(unlucky)))
      expect((yield* Fiber.join(stuck)).message).toContain("the server was silent for 2000 ms")
      expect(yield* store.append(unlucky)).toBe("appended")
    })
  )

  it.scopedLive("closes in a black hole, and fails what was under way", () =>
    Effect.gen(function* () {
      const { relay } = yield* newLink
      const scope = yield* Scope.make()
      const store = yield* Scope.extend(openAt(relay.url), scope)
      const stuck = yield* strike(relay, { at: "unlucky", silences: "machine" }, Effect.flip(store.append(unlucky)))
      const connecting = yield* Effect.fork(Effect.flip(store.load(unlucky.row)))
      yield* Effect.yieldNow()
      yield* Scope.close(scope, Exit.void)
      for (const { message } of yield* Fiber.joinAll([stuck, connecting])) expect(message).toContain("closed before")
    })
  )
})

it.scopedLive("a watcher hears of a change though its poll went into a silent connection", () =>
  Effect.gen(function* () {
    const { url, relay } = yield* newLink
    const [watching, writing] = [yield* open(ownPool(relay.url)), yield* open(ownPool(url))]
    const struck = relay.arm(silentConnection)
    const heard = yield* Effect.makeLatch()
    yield* watching.watch(unlucky.row, (length) => length === 1 && heard.unsafeOpen())
    yield* Effect.promise(() => struck)
    expect(yield* writing.append(unlucky)).toBe("appended")
    yield* heard.await
    relay.close()
  })
)

const owned = creation("unlucky", "r", { owner: 0 })
const writes: Record<string, (store: RunStore.Service) => Effect.Effect<unknown, StoreError>> = {
  "an append": (store) => store.append(following(owned)),
  "a renewal": (store) => store.renewLease(owned.row, 0, 5),
  "a removal": (store) => store.remove({ tenantId: "unlucky", includeOpen: true })
}

for (const [name, write] of Object.entries(writes)) {
  it.scopedLive(`a machine that vanishes while it sends ${name} holds no lock, and has written nothing`, () =>
    Effect.gen(function* () {
      const waitsForClient = `SELECT COUNT(*) FROM pg_stat_activity
        WHERE datname = current_database() AND state = 'active' AND wait_event = 'ClientRead'`
      // Five bytes are the protocol's shortest message.
      for (const lose of [1, 5, 41]) {
        const { url, relay } = yield* newLink
        const [vanishing, survivor] = [yield* open(ownPool(relay.url)), yield* open(ownPool(url, "20 seconds"))]
        yield* survivor.append(owned)
        yield* strike(relay, { at: "unlucky", lose, silences: "machine" }, write(vanishing))
        yield* Effect.repeat(
          Effect.promise(() => server.sql(url, waitsForClient)),
          { until: (count) => count === "1" }
        )
        expect((yield* survivor.load(owned.row))?.row).toEqual(owned.row)
        expect(yield* survivor.append(following(owned))).toBe("appended")
        relay.close()
      }
    })
  )
}

it.scopedLive("a machine that vanishes while it migrates keeps no other from opening the store", () =>
  Effect.gen(function* () {
    for (const lose of [0, 5]) {
      const { url, relay } = yield* newLink
      const opening = Effect.scoped(open(ownPool(relay.url)))
      yield* strike(relay, { at: "pg_advisory_xact_lock", lose, silences: "machine" }, opening)
      expect(yield* (yield* open(ownPool(url, "20 seconds"))).append(unlucky)).toBe("appended")
      relay.close()
    }
  })
)

it.scopedLive("quoted text is sent unescaped, and comes back as it was", () =>
  Effect.gen(function* () {
    const { relay } = yield* newLink
    const store = yield* open(ownPool(relay.url))
    const body = "\"\\'{},NULL é😀".repeat(50_000)
    const before = relay.bytesSent()
    yield* store.append({ ...unlucky, entries: [entry(0, body)] })
    expect(relay.bytesSent() - before).toBeLessThan(Buffer.byteLength(body) + 10_000)
    expect((yield* store.load(unlucky.row))?.entries[0]?.body).toBe(body)
  })
)
