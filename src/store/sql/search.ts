import type { ListQuery, RunRow, Search } from "../RunStore.js"
import type { Database, Dialect, Query } from "./Database.js"
import { allOf, type Bind, count, query } from "./queries.js"
import { selectRow, toRow } from "./rows.js"
import { forFilteredPages, forPlainPages, forSearches, isInInbox, isRoot, labels, runs } from "./schema.js"

/**
 * Hides a condition from the planner, which leaves it the one index that is chosen here. PostgreSQL takes this form to
 * be nearly always true. If it expected few rows, it would read all that the index gives and sort them, for each page.
 */
export const unseen = (condition: string): string => `CASE WHEN ${condition} THEN 1 ELSE 0 END <> 0`

/** The column whose index a search reads, or a label's. Without one it reads some other index of the tenant. */
export type Way = keyof typeof served | { readonly label: string } | undefined

/** What a query must repeat to be served by each column's index. */
const served = {
  run_id: "TRUE",
  root_id: "TRUE",
  session_id: forFilteredPages,
  actor_id: forSearches,
  status: forFilteredPages,
  agent: forSearches
}

export type Equalities = { readonly [Column in keyof typeof served]?: string | undefined }

const enoughToCompare = 1_000

const withLabel = (bind: Bind, tenantId: string, label: string): string =>
  `FROM ${labels} l WHERE label = ${bind(label)} AND tenant_id = ${bind(tenantId)}`

/** The first given column, or where there are labels and no narrow column, the rarest of them and the actor. */
export const wayFor = async ({ read }: Database, search: Search, equalities: Equalities): Promise<Way> => {
  const { tenantId, labels: names = [] } = search
  const column = (Object.keys(served) as Array<keyof Equalities>).find((name) => equalities[name] !== undefined)
  if (names.length === 0 || column === "run_id" || column === "root_id" || column === "session_id") return column
  const ways = [...names.map((label) => ({ label })), ...(column === "actor_id" ? [column] : [])]
  if (ways.length === 1) return ways[0]
  const sizes = query((bind) => {
    const sources = ways.map((way) =>
      typeof way === "object"
        ? withLabel(bind, tenantId, way.label)
        : `FROM ${runs} WHERE ${matching(bind, { tenantId }, { actor_id: equalities.actor_id }, way)}`
    )
    return `SELECT ${sources.map((from) => `(SELECT COUNT(*) FROM (SELECT 1 ${from} LIMIT ${enoughToCompare}) few)`)}`
  })
  const counts = (await read(sizes))[0]?.map(Number) ?? []
  return ways[counts.indexOf(Math.min(...counts))]
}

const createdIn = (bind: Bind, { from, to }: Search): string =>
  allOf("TRUE", from !== undefined && `created_at >= ${bind(from)}`, to !== undefined && `created_at < ${bind(to)}`)

/** Conditions on a run. Where the way is a label, the caller picks the runs by id. */
export const matching = (bind: Bind, search: Search, equalities: Equalities, way: Way): string => {
  const ofTenant = `tenant_id = ${bind(search.tenantId)}`
  const equals = Object.entries(equalities).flatMap(([column, value]) => {
    if (value === undefined) return []
    const condition = `${column} = ${bind(value)}`
    return [column === way ? `${condition} AND ${served[way]}` : unseen(condition)]
  })
  return allOf(
    typeof way === "object" ? unseen(ofTenant) : ofTenant,
    equalities.root_id === undefined && isRoot,
    ...equals,
    createdIn(bind, search),
    ...(search.labels ?? []).map((label) =>
      unseen(`(SELECT TRUE FROM ${labels} WHERE run = id AND label || '' = ${bind(label)})`)
    )
  )
}

export const labelled = (bind: Bind, search: Search, label: string): string =>
  `SELECT run ${withLabel(bind, search.tenantId, label)} AND ${createdIn(bind, search)}`

const equalitiesOf = ({ rootId, sessionId, actorId, status, agent }: ListQuery): Equalities => ({
  root_id: rootId,
  session_id: sessionId,
  actor_id: actorId,
  status,
  agent
})

export const page = (dialect: Dialect, request: ListQuery, way: Way): Query =>
  query((bind) => {
    const { pending, after, limit } = request
    const filter = allOf(
      matching(bind, request, equalitiesOf(request), way),
      way === undefined && (pending === true ? isInInbox : forPlainPages),
      way !== undefined && pending === true && unseen(isInInbox)
    )
    const next = `${after === undefined ? "" : `AND (created_at, run_id) < (${bind(after.createdAt)}, ${bind(after.runId)})`}
      ORDER BY created_at DESC, run_id DESC LIMIT ${bind(count(limit))}`
    if (typeof way !== "object") return `SELECT ${selectRow} FROM ${runs} WHERE ${filter} ${next}`
    const isMatch = unseen(`(SELECT TRUE FROM ${runs} WHERE id = l.run AND ${filter})`)
    const ids = `${labelled(bind, request, way.label)} AND ${isMatch} ${next}`
    return `SELECT ${selectRow} FROM ${runs} WHERE ${dialect.oneOf("id", ids)} ORDER BY created_at DESC, run_id DESC`
  })

export const list = async (database: Database, request: ListQuery): Promise<Array<RunRow>> => {
  const way = await wayFor(database, request, equalitiesOf(request))
  // The inbox is likely to be shorter than all that an actor or an agent has run.
  const isInbox = request.pending === true && (way === "actor_id" || way === "agent")
  return (await database.read(page(database.dialect, request, isInbox ? undefined : way))).map(toRow)
}
