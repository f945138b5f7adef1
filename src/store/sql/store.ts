import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { StoreError } from "../../contract/StoreError.js"
import { MAX_TIMER_MILLIS } from "../../contract/timers.js"
import { makeBus } from "../bus.js"
import type { Append, AppendResult, Service } from "../RunStore.js"
import * as Counters from "./counters.js"
import type { Database } from "./Database.js"
import * as Dispatching from "./dispatching.js"
import { attempt } from "./errors.js"
import { groupCommit } from "./groupCommit.js"
import { exportItems, importItems } from "./items.js"
import { migrate } from "./migrations/migrate.js"
import * as Outbox from "./outbox.js"
import { makePollingWatchers } from "./poller.js"
import * as Queries from "./queries.js"
import { remove } from "./removal.js"
import { toKey, toRow, toStoredRuns, unpack } from "./rows.js"
import { list } from "./search.js"
import * as Upkeep from "./upkeep.js"

export interface Options {
  /** How often to look for other processes' changes to watched runs. Default: 200 milliseconds. */
  readonly pollInterval?: Duration.DurationInput | undefined
}

const open = (database: Database, options: Options) => {
  const { dialect, label, read, write } = database
  const pollMillis = Math.min(Duration.toMillis(options.pollInterval ?? 200), MAX_TIMER_MILLIS)
  const watchers = makePollingWatchers(database, pollMillis)
  const bus = makeBus(database.relay)
  const underWay = new Set<Promise<unknown>>()
  let isClosed = false

  const run = <A>(operation: string, work: () => Promise<A>) =>
    attempt(label, operation, () => {
      if (isClosed) throw new Error("the store is closed")
      const result = work()
      const forget = () => underWay.delete(result)
      underWay.add(result)
      result.then(forget, forget)
      return result
    })

  // An interrupted caller waits for its write, so that nothing it began can land after whatever it does next.
  const change = <A>(operation: string, work: () => Promise<A>) => Effect.uninterruptible(run(operation, work))

  const append = async (request: Append): Promise<AppendResult> => {
    const { row, expected, tallies = [], labels = [] } = request
    for (const id of [row.tenantId, row.runId, row.sessionId, row.agent, row.actorId, row.rootId])
      Queries.checkStorable(id)
    for (const { counter } of tallies) Queries.checkStorable(counter)
    labels.forEach(Queries.checkStorable)
    const result = await database.append(request)
    if (result === "appended") {
      watchers.notify(row, row.length)
      return result
    }
    if (result === "refused" && expected > 0 && row.sessionId === null) return "conflict"
    const [used, length, createdAt] = (await read(Queries.position(row)))[0] ?? []
    if (expected === 0 && length === null && Number(used) > 0) return "deleted"
    const fits = expected === 0 ? length === null : Number(length) === expected && Number(createdAt) === row.createdAt
    if (fits && result === "over_quota") return result
    return fits && row.sessionId !== null ? "session_busy" : "conflict"
  }

  // Anyone may ask for the health of a server, so checks that arrive together share one write.
  const check = groupCommit<void, void>({
    patienceMillis: 250,
    commit: async (callers) => {
      await Promise.all(Dispatching.probes.map(write))
      return callers
    },
    isWorthSplitting: () => false
  })

  const service: Service = {
    check: run("check", check),
    append: (request) => change("append", () => append(request)),
    load: (key, from = 0) =>
      run("load", async () => [...toStoredRuns(await read(Queries.load(dialect, key, from))).values()][0]),
    loadSession: (query) =>
      run("loadSession", async () => (await read(Queries.loadSession(query))).map(unpack).reverse()),
    placeInSession: (key) =>
      run("placeInSession", async () => (await read(Queries.placeInSession(key))).map(([place]) => Number(place))[0]),
    list: (query) => run("list", () => list(database, query)),
    renewLease: (key, owner, until) =>
      change("renewLease", async () => (await write(Queries.renewLease(key, owner, until))).length > 0),
    watch: watchers.watch,
    due: (query) => run("due", async () => (await read(Queries.due(dialect, query))).map(toRow)),
    postpone: (changes) =>
      change("postpone", async () => (await write(Dispatching.postpone(dialect, changes))).map(toKey)),
    queue: (query) => run("queue", async () => (await read(Dispatching.queue(query))).map(([id]) => String(id))),
    queueLengths: (tenantId) =>
      run("queueLengths", async () => {
        const lengths = await read(Dispatching.queueLengths(tenantId))
        return new Map(lengths.map(([tenant, length]) => [String(tenant), Number(length)]))
      }),
    takeSlots: (request) => change("takeSlots", () => Dispatching.takeSlots(database, request)),
    releaseSlot: (key, until) => Effect.asVoid(change("releaseSlot", () => write(Dispatching.releaseSlot(key, until)))),
    remove: (removal) => change("remove", () => remove(database, removal, (key) => watchers.notify(key, 0))),
    ...bus.service,

    counters: (query) => run("counters", () => Counters.levels(database, query)),
    usage: (query) => run("usage", async () => (await read(Counters.usageBy(query))).map(Counters.toUsageGroup)),

    subscribe: (subscription) => Effect.asVoid(change("subscribe", () => write(Outbox.subscribe(subscription)))),
    unsubscribe: (name) => change("unsubscribe", () => Outbox.unsubscribe(database, name)),
    subscriptions: run("subscriptions", () => Outbox.backlogs(database)),
    claimDeliveries: (query) => change("claimDeliveries", () => Outbox.claimDeliveries(database, query)),
    settleDelivery: (claim, outcome) => change("settleDelivery", () => Outbox.settleDelivery(database, claim, outcome)),
    deadLetters: (query) => run("deadLetters", () => Outbox.deadLetters(database, query)),
    redeliver: (letters) => change("redeliver", async () => (await write(Outbox.redeliver(letters))).length),

    rows: (query) => run("rows", async () => (await read(Upkeep.rows(query))).map(toRow)),
    exportItems: ({ after, limit }) => run("exportItems", () => exportItems(database, after, limit)),
    importItems: (items) => change("importItems", () => importItems(database, items)),
    markRestored: (at, was) => change("markRestored", async () => (await write(Upkeep.markRestored(at, was))).length),
    countersign: (changes) =>
      change("countersign", async () => (await write(Upkeep.countersign(dialect, changes))).map(toKey))
  }

  const close = async () => {
    isClosed = true
    watchers.stop()
    bus.stop()
    await Promise.allSettled(underWay)
  }

  return { service, close }
}

/** The store over either database. It migrates first, and on closing waits for the operations under way. */
export const make = (database: Database, options: Options): Effect.Effect<Service, StoreError, Scope.Scope> =>
  attempt(database.label, "migrate", () => migrate(database)).pipe(
    Effect.map(() => open(database, options)),
    Effect.acquireRelease(({ close }) => Effect.promise(close)),
    Effect.map(({ service }) => service)
  )
