import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { StoreError } from "../../contract/StoreError.js"
import type { Append, AppendResult, Removal, Removed, Service } from "../RunStore.js"
import type { Database, Rows } from "./Database.js"
import * as Dispatching from "./dispatching.js"
import { attempt } from "./errors.js"
import { groupCommit } from "./groupCommit.js"
import { migrate } from "./migrations/migrate.js"
import { makePollingWatchers } from "./poller.js"
import * as Queries from "./queries.js"
import { toRow, toStoredRuns } from "./rows.js"

export interface Options {
  /** How often to look for other processes' changes to watched runs. Default: 200 milliseconds. */
  readonly pollInterval?: Duration.DurationInput | undefined
}

// A large removal goes in parts, so that it never holds up other writers for long.
const removalPart = 200
export const longestTimer = 2 ** 31 - 1

const inParts = async (removePart: () => Promise<Rows>): Promise<number> => {
  for (let total = 0; ; total += removalPart) {
    const { length } = await removePart()
    if (length < removalPart) return total + length
  }
}

const open = (database: Database, options: Options) => {
  const { dialect, label, read, write } = database
  const pollMillis = Math.min(Duration.toMillis(options.pollInterval ?? 200), longestTimer)
  const watchers = makePollingWatchers(database, pollMillis)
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
    const { row, expected } = request
    for (const id of [row.tenantId, row.runId, row.sessionId, row.agent, row.actorId]) Queries.checkStorable(id)
    if (await database.append(request)) {
      watchers.notify(row, row.length)
      return "appended"
    }
    if (expected > 0 && row.sessionId === null) return "conflict"
    const [used, length, createdAt] = (await read(Queries.position(row)))[0] ?? []
    if (expected === 0 && length === null && Number(used) > 0) return "deleted"
    const fits = expected === 0 ? length === null : Number(length) === expected && Number(createdAt) === row.createdAt
    return fits && row.sessionId !== null ? "session_busy" : "conflict"
  }

  const remove = async (removal: Removal): Promise<Removed> => {
    const { tenantId, includeOpen, freeIds } = removal
    const removed = await inParts(async () => {
      const keys = await database.remove(Queries.remove(dialect, removal, removalPart))
      for (const [, runId] of keys) watchers.notify({ tenantId, runId: String(runId) }, 0)
      return keys
    })
    if (freeIds === true) await inParts(() => write(Queries.freeIds(dialect, tenantId, removalPart)))
    return { removed, spared: includeOpen === true ? 0 : Number((await read(Queries.countSpared(removal)))[0]?.[0]) }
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
    load: (key, from = 0) => run("load", async () => toStoredRuns(await read(Queries.load(dialect, key, from)))[0]),
    loadSession: (query) =>
      run("loadSession", async () => toStoredRuns(await read(Queries.loadSession(dialect, query)))),
    list: (query) => run("list", async () => (await read(Queries.list(query))).map(toRow)),
    renewLease: (key, owner, until) =>
      change("renewLease", async () => (await write(Queries.renewLease(key, owner, until))).length > 0),
    watch: watchers.watch,
    due: (query) => run("due", async () => (await read(Queries.due(dialect, query))).map(toRow)),
    postpone: (changes) =>
      change("postpone", async () =>
        (await write(Dispatching.postpone(dialect, changes))).map(([tenant, run]) => ({
          tenantId: String(tenant),
          runId: String(run)
        }))
      ),
    queue: (query) => run("queue", async () => (await read(Dispatching.queue(query))).map(([id]) => String(id))),
    queueLengths: (tenantId) =>
      run("queueLengths", async () => {
        const lengths = await read(Dispatching.queueLengths(tenantId))
        return new Map(lengths.map(([tenant, length]) => [String(tenant), Number(length)]))
      }),
    takeSlots: (request) => change("takeSlots", () => Dispatching.takeSlots(database, request)),
    releaseSlot: (key, until) => Effect.asVoid(change("releaseSlot", () => write(Dispatching.releaseSlot(key, until)))),
    remove: (removal) => change("remove", () => remove(removal))
  }

  const close = async () => {
    isClosed = true
    watchers.stop()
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
