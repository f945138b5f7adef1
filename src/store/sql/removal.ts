import * as Arrays from "effect/Array"
import type { RunKey } from "../../contract/Identity.js"
import { firstOpenMonth } from "../pastCounters.js"
import type { Removal, Removed } from "../RunStore.js"
import type { Database, Dialect, Query, Rows } from "./Database.js"
import { allOf, type Bind, ownedBy, query, tableOf } from "./queries.js"
import { toKey } from "./rows.js"
import {
  counters,
  deliveries,
  forFilteredPages,
  forPlainPages,
  isOpen,
  isPrunable,
  runs,
  subscriptions,
  usage,
  usedIds
} from "./schema.js"
import { type Equalities, labelled, matching, unseen, type Way, wayFor } from "./search.js"

// A large removal goes in parts, so that it never holds up other writers for long.
const runsPerPart = 200
const runsPerScan = 10_000

const equalitiesOf = ({ runId, sessionId, requestedBy, agent }: Removal): Equalities => ({
  run_id: runId,
  session_id: sessionId,
  actor_id: requestedBy,
  agent
})

const selected = (dialect: Dialect, bind: Bind, removal: Removal, way: Way): string =>
  allOf(
    matching(bind, removal, equalitiesOf(removal), way),
    typeof way === "object" && dialect.oneOf("id", labelled(bind, removal, way.label)),
    removal.actorId !== undefined && ownedBy(bind, removal.actorId),
    removal.updatedBefore !== undefined && `updated_at < ${bind(removal.updatedBefore)}`
  )

// An append that races the dropping of a subscription can leave a delivery behind, which nobody waits for.
const hasDeliveries = (id: string): string =>
  `(SELECT 1 FROM ${deliveries} WHERE run = ${id}
    AND (SELECT TRUE FROM ${subscriptions} WHERE name = subscription) LIMIT 1) IS NOT NULL`

/** Whether a subscriber waits for an entry in the tree of the run `r`. */
const isAwaited = `(${hasDeliveries("r.id")} OR (SELECT 1 FROM ${runs} c
  WHERE c.root_id = r.run_id AND c.tenant_id = r.tenant_id AND ${hasDeliveries("c.id")} LIMIT 1) IS NOT NULL)`

const isSettled = unseen(`NOT ${isOpen} AND pending = 0`)

const mayGo = ({ includeOpen, updatedBefore }: Removal): string =>
  allOf("TRUE", includeOpen !== true && isSettled, updatedBefore !== undefined && `NOT ${isAwaited}`)

/** Without a way, the condition of the index that holds all the runs that may go. */
const ofTenant = ({ includeOpen }: Removal): string => (includeOpen === true ? forPlainPages : isPrunable)

/** Gives the `id` and `run_id` of roots that may go. */
export const removable = (dialect: Dialect, removal: Removal, way: Way): Query =>
  query((bind) => {
    const filter = allOf(selected(dialect, bind, removal, way), way === undefined && ofTenant(removal), mayGo(removal))
    return `SELECT id, run_id FROM ${runs} r WHERE ${filter} LIMIT ${runsPerScan}`
  })

/** The roots go first, and only if they still may. That waits for a child that is being created, so the second sees it. */
export const deletions = (dialect: Dialect, removal: Removal, roots: Rows): Array<Query> => {
  const chosen = (bind: Bind, column: "id" | "run_id") =>
    `SELECT ${column} FROM ${tableOf(dialect, bind, { id: "bigint", run_id: "text" }, roots)} chosen`
  return [
    query((bind) => {
      const { updatedBefore } = removal
      const filter = allOf(
        dialect.oneOf("id", chosen(bind, "id")),
        // SQLite can give a deleted run's `id` to a new one.
        `tenant_id || '' = ${bind(removal.tenantId)} AND ${dialect.oneOf("run_id || ''", chosen(bind, "run_id"))}`,
        updatedBefore !== undefined && `updated_at < ${bind(updatedBefore)}`,
        mayGo(removal)
      )
      return `DELETE FROM ${runs} AS r WHERE ${filter} RETURNING tenant_id, run_id`
    }),
    query(
      (bind) => `DELETE FROM ${runs} AS c
        WHERE ${dialect.oneOf("root_id", chosen(bind, "run_id"))} AND tenant_id = ${bind(removal.tenantId)}
          AND (SELECT 1 FROM ${runs} WHERE run_id = c.root_id AND tenant_id = c.tenant_id) IS NULL
        RETURNING tenant_id, run_id`
    )
  ]
}

/** Counts the matching runs that may not go. Without a way, each kind has an index. */
export const countSpared = (dialect: Dialect, removal: Removal, way: Way): Query =>
  query((bind) => {
    const counted = `SELECT COUNT(*) FROM ${runs} r WHERE ${selected(dialect, bind, removal, way)}`
    if (way !== undefined) return `${counted} AND NOT (${mayGo(removal)})`
    const isSparing = removal.includeOpen !== true
    const kinds = [
      isSparing && `${isOpen} AND ${forFilteredPages}`,
      isSparing && `pending > 0 AND NOT ${isOpen}`,
      removal.updatedBefore !== undefined && allOf(ofTenant(removal), isSparing && isSettled, isAwaited)
    ]
    return `SELECT ${kinds.flatMap((kind) => (kind ? [`(${counted} AND ${kind})`] : [])).join(" + ")}`
  })

/** Deletes some of a tenant's rows from a table whose key is the tenant and a column, and gives a row for each. */
const deleteSome = (dialect: Dialect, table: string, column: string, filter: (bind: Bind) => string): Query =>
  query((bind) => {
    const chosen = `FROM ${table} WHERE ${filter(bind)}`
    return `DELETE ${chosen} AND ${dialect.oneOf(column, `SELECT ${column} ${chosen} LIMIT ${runsPerPart}`)} RETURNING 1`
  })

const freeIds = (dialect: Dialect, tenantId: string): Query =>
  deleteSome(dialect, usedIds, "digest", (bind) => `tenant_id = ${bind(tenantId)}`)

const dropCounters = (dialect: Dialect, tenantId: string, endedBy: number): Query =>
  deleteSome(
    dialect,
    counters,
    "counter",
    (bind) => `tenant_id = ${bind(tenantId)} AND counter LIKE '____-%'
      AND counter >= '0' AND counter < ${bind(firstOpenMonth(endedBy))}`
  )

const forgetUsage = ({ tenantId, requestedBy }: Removal): Query =>
  query((bind) => {
    const ofActor = requestedBy !== undefined && `dimension = 'actor' AND name = ${bind(requestedBy)}`
    return `DELETE FROM ${usage} WHERE ${allOf(`tenant_id = ${bind(tenantId)}`, ofActor)} RETURNING 1`
  })

export const remove = async (database: Database, removal: Removal, onGone: (key: RunKey) => void): Promise<Removed> => {
  const { dialect, read, write } = database
  const way = await wayFor(database, removal, equalitiesOf(removal))
  let removed = 0
  for (let found = runsPerScan; found === runsPerScan; ) {
    const roots = await read(removable(dialect, removal, way))
    found = roots.length
    for (const part of Arrays.chunksOf(roots, runsPerPart)) {
      const gone = await database.remove(deletions(dialect, removal, part))
      removed += gone[0]?.length ?? 0
      gone.flat().map(toKey).forEach(onGone)
    }
  }
  const inParts = async (deletion: Query) => {
    while ((await write(deletion)).length === runsPerPart);
  }
  if (removal.freeIds === true) await inParts(freeIds(dialect, removal.tenantId))
  if (removal.countersEndedBy !== undefined)
    await inParts(dropCounters(dialect, removal.tenantId, removal.countersEndedBy))
  if (removal.forgetUsage === true) await write(forgetUsage(removal))
  const maySpare = removal.includeOpen !== true || removal.updatedBefore !== undefined
  return { removed, spared: maySpare ? Number((await read(countSpared(dialect, removal, way)))[0]?.[0]) : 0 }
}
