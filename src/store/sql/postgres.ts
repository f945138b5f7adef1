import * as Predicate from "effect/Predicate"
import type { Append } from "../RunStore.js"
import { sessionKeyOf } from "../sessionKey.js"
import { scopedName } from "../watchers.js"
import type { Database, Dialect, Query, Rows, Value } from "./Database.js"
import { groupCommit } from "./groupCommit.js"
import { makeClockCheck } from "./postgresClock.js"
import type { Connections } from "./postgresConnections.js"
import { type Parameter, writeWhole } from "./postgresWrite.js"
import { mayTakeStatus } from "./queries.js"
import { entryColumns, rowColumns, rowValues } from "./rows.js"
import { entries, runs, usedIds } from "./schema.js"

export const label = "PostgreSQL"

export const dialect: Dialect = {
  schema: "",
  tableOptions: "",
  types: {
    serial: "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
    bigint: "BIGINT",
    name: 'TEXT COLLATE "C"',
    time: "DOUBLE PRECISION"
  },
  countTables: "SELECT COUNT(*) FROM pg_catalog.pg_tables WHERE schemaname = current_schema() AND tablename = $1",
  elements: (parameter) => `jsonb_array_elements(${parameter}::jsonb)`,
  oneOf: (column, select) => `${column} = ANY (ARRAY(${select}))`,
  lockRows: "FOR UPDATE"
}

const columns = rowColumns.join(", ")
const fixedColumns = ["tenant_id", "run_id", "agent", "actor_id", "session_id", "shared_session", "created_at"]
const changingColumns = rowColumns.filter((name) => !fixedColumns.includes(name))

// A batch is sent as an array for each column. COALESCE gives a parameter the type of its column.
const columnArrays = rowColumns.map((name, at) => `COALESCE($${at + 1}, ARRAY[(NULL::${runs}).${name}])`)
const afterColumns = (place: number): string => `$${rowColumns.length + place}`
const entryArrays = ["int", "int", "int", "text", "text", "text"].map(
  (type, at) => `${afterColumns(at + 2)}::${type}[]`
)

// Where commits do not wait for the disk, a crash would forget that a write has started. Stricter settings are kept.
const waitForDisk = `CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END`

// What `idDigest` gives.
const digestOfId = "left(encode(sha256(convert_to(tenant_id || chr(10) || run_id, 'UTF8')), 'hex'), 32)"

const useIdsOf = (table: string): string =>
  `INSERT INTO ${usedIds} (tenant_id, digest) SELECT tenant_id, ${digestOfId} FROM ${table}`

/**
 * A whole batch is one statement: it takes one round trip, and a process that freezes holds no lock that would keep
 * another from taking its runs over. Rows are locked in one order, so that two batches seldom deadlock.
 *
 * A statement does not see a deletion that commits while it runs, but a unique index does. So a new run takes its id at
 * once: if it was deleted meanwhile, the statement fails, and the next attempt sees why.
 */
const appendBatch = `WITH appends AS (
    SELECT * FROM unnest(${columnArrays.join(", ")}, ${afterColumns(1)}::int[])
    WITH ORDINALITY AS a (${columns}, expected, place)
  ), created AS (
    INSERT INTO ${runs} (${columns}) SELECT ${columns} FROM (SELECT *, ${digestOfId} AS digest FROM appends WHERE expected = 0) a
    WHERE (SELECT 1 FROM ${usedIds} WHERE tenant_id = a.tenant_id AND digest = a.digest) IS NULL
    ORDER BY tenant_id, run_id ON CONFLICT DO NOTHING RETURNING id, tenant_id, run_id
  ), taken AS (
    ${useIdsOf("created")}
  ), held AS (
    SELECT found.id, a.* FROM (SELECT * FROM appends WHERE expected > 0 ORDER BY tenant_id, run_id) a, LATERAL (
      SELECT id FROM ${runs} r
      WHERE tenant_id = a.tenant_id AND run_id = a.run_id AND length = a.expected AND created_at + 0 = a.created_at
        AND ${mayTakeStatus("a.status")}
      FOR NO KEY UPDATE
    ) found
  ), changed AS (
    UPDATE ${runs} r SET ${changingColumns.map((name) => `${name} = h.${name}`).join(", ")}
    FROM held h WHERE r.id = h.id AND r.id = ANY (ARRAY(SELECT id FROM held)) RETURNING r.id, h.place
  ), accepted AS (
    SELECT id, place FROM created JOIN appends USING (tenant_id, run_id) UNION ALL SELECT id, place FROM changed
  ), written AS (
    INSERT INTO ${entries} (run, ${entryColumns}) SELECT id, ${entryColumns}
    FROM unnest(${entryArrays.join(", ")}) AS e (place, ${entryColumns})
    JOIN accepted USING (place)
  ) SELECT place, ${waitForDisk} FROM accepted`

const transpose = (rows: Rows, width: number) =>
  Array.from({ length: width }, (_, column) => rows.map((row) => row[column] ?? null))

const batchValues = (batch: ReadonlyArray<Append>): Array<Array<Value>> => {
  const rows = batch.map(({ row, expected }) => [...rowValues(row), expected])
  const added = batch.flatMap((append, at) =>
    append.entries.map(({ sequence, format, keyId, hash, body }) => [at + 1, sequence, format, keyId, hash, body])
  )
  return [...transpose(rows, rowColumns.length + 1), ...transpose(added, entryArrays.length)]
}

const batchCharacters = 8_000_000

// The parts of one statement cannot see each other, so a batch holds one append for each run and each session.
const admission = () => {
  const seenRuns = new Set<string>()
  const seenSessions = new Set<string>()
  const isFirst = (seen: Set<string>, name: string) => seen.size < seen.add(name).size
  let characters = 0
  return ({ row, entries }: Append): boolean => {
    if (characters > batchCharacters) return false
    const isFirstOfRun = isFirst(seenRuns, scopedName(row.tenantId, row.runId))
    const isFirstOfSession =
      row.sessionId === null || isFirst(seenSessions, scopedName(row.tenantId, sessionKeyOf(row)))
    if (!isFirstOfRun || !isFirstOfSession) return false
    for (const { body } of entries) characters += body.length
    return true
  }
}

const hasSqlState = (pattern: RegExp) => (error: unknown) =>
  Predicate.hasProperty(error, "code") && pattern.test(String(error.code))

// Bad data, a broken constraint, a rollback or a size limit. After a lost connection the outcome is unknown.
const wasRefused = hasSqlState(/^(22|23|40001|40P01|54)/)

// A deadlock, a serialization failure, or an id that was used while the statement ran.
const mayPassAgain = (error: unknown): boolean =>
  hasSqlState(/^(40P01|40001)$/)(error) ||
  (Predicate.hasProperty(error, "constraint") && error.constraint === `${usedIds}_pkey`)

const maxAttempts = 5
const migrationLock = 0x65_66_66_68_61_72

// How long a statement may be silent before it is taken to be on a dead connection, and others go round it.
const commitPatienceMillis = 250
const readPatienceMillis = 2_000

const serverTime = "SELECT EXTRACT(EPOCH FROM clock_timestamp()) * 1000"

/** `checkClock` fails while this machine's clock is off. So does every write. */
export const makeDatabase = (
  connections: Connections,
  maxSkewMillis: number
): Database & { readonly checkClock: () => Promise<void> } => {
  const query = ({ sql, values }: Query, onHeard?: () => void) =>
    connections.use(async (driver) => (await driver.query({ text: sql, values, rowMode: "array" })).rows, onHeard)

  // The sweep and the watchers read for every tenant, so they must not wait out one connection.
  const read = (request: Query) =>
    new Promise<Rows>((resolve, reject) => {
      const again = setTimeout(() => query(request).then(resolve, () => {}), readPatienceMillis)
      const forget = () => clearTimeout(again)
      query(request, forget).then(resolve, reject).finally(forget)
    })

  const checkClock = makeClockCheck(
    async () => Number((await read({ sql: serverTime, values: [] }))[0]?.[0]),
    maxSkewMillis
  )

  const write = async (sql: string, values: ReadonlyArray<Parameter>): Promise<Rows> => {
    await checkClock()
    for (let attempt = 1; ; attempt++) {
      try {
        return await connections.use((driver) => writeWhole(driver, sql, values))
      } catch (error) {
        if (attempt === maxAttempts || !mayPassAgain(error)) throw error
      }
    }
  }

  return {
    label,
    dialect,
    checkClock,
    read,
    write: ({ sql, values }) => write(sql, values),
    append: groupCommit({
      commit: async (batch) => {
        const accepted = new Set((await write(appendBatch, batchValues(batch))).map(([place]) => Number(place)))
        return batch.map((_, at) => accepted.has(at + 1))
      },
      isWorthSplitting: wasRefused,
      admission,
      patienceMillis: commitPatienceMillis
    }),
    remove: ({ sql, values }) =>
      write(
        `WITH removed AS (${sql}), kept AS (${useIdsOf("removed")} ON CONFLICT DO NOTHING) SELECT * FROM removed`,
        values
      ),
    // Statements with no parameters are one message and one transaction: the lock never waits for this process.
    changeSchema: async (statements) => {
      await query({ sql: [`SELECT pg_advisory_xact_lock(${migrationLock})`, ...statements].join(";\n"), values: [] })
    }
  }
}
