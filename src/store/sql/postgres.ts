import { randomInt } from "node:crypto"
import * as Predicate from "effect/Predicate"
import type { Append } from "../RunStore.js"
import type { Database, Dialect, Query, Rows } from "./Database.js"
import { groupCommit } from "./groupCommit.js"
import { admission, statementsFor, useIdsOf, type Verdict, verdictsIn } from "./postgresAppend.js"
import { makeClockCheck } from "./postgresClock.js"
import type { Connections } from "./postgresConnections.js"
import { makeRelay } from "./postgresRelay.js"
import type { Statement } from "./postgresStatement.js"
import { writeWhole } from "./postgresWrite.js"
import { usedIds } from "./schema.js"

export const label = "PostgreSQL"

export const dialect: Dialect = {
  schema: "",
  tableOptions: "",
  keyedTableOptions: "",
  types: {
    serial: "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
    bigint: "BIGINT",
    name: 'TEXT COLLATE "C"',
    time: "DOUBLE PRECISION"
  },
  countTables: "SELECT COUNT(*) FROM pg_catalog.pg_tables WHERE schemaname = current_schema() AND tablename = $1",
  elements: (parameter) => `jsonb_array_elements(${parameter}::jsonb)`,
  oneOf: (column, select) => `${column} = ANY (ARRAY(${select}))`,
  lockFreeRows: "FOR UPDATE SKIP LOCKED"
}

const hasSqlState = (pattern: RegExp) => (error: unknown) =>
  Predicate.hasProperty(error, "code") && pattern.test(String(error.code))

// Bad data, a broken constraint, a rollback or a size limit. After a lost connection the outcome is unknown.
const wasRefused = hasSqlState(/^(22|23|40001|40P01|54)/)

// A deadlock, a serialization failure, or an id that was used while the statement ran.
const mayPassAgain = (error: unknown): boolean =>
  hasSqlState(/^(40P01|40001)$/)(error) ||
  (Predicate.hasProperty(error, "constraint") && error.constraint === `${usedIds}_pkey`)

// A prepared statement is missing, or is there already: a pooler has given this client another server connection.
const wasMoved = hasSqlState(/^(26000|42P05)$/)

const maxAttempts = 5
const usageShards = 16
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

  let mayName = true

  const writeAll = async (statements: ReadonlyArray<Statement>): Promise<ReadonlyArray<Rows>> => {
    await checkClock()
    for (let attempt = 1; ; attempt++) {
      try {
        return await connections.use((driver) => writeWhole(driver, statements, mayName))
      } catch (error) {
        if (wasMoved(error)) mayName = false
        if (attempt === maxAttempts || !(wasMoved(error) || mayPassAgain(error))) throw error
      }
    }
  }

  // Every model call of a tenant adds to the same rows, which stay locked until the commit. So processes spread out.
  const usageShard = randomInt(usageShards) + 1

  const tryAppend = groupCommit<Append, Verdict>({
    commit: async (batch) => verdictsIn(batch, (await writeAll(statementsFor(batch, usageShard))).at(-1) ?? []),
    isWorthSplitting: wasRefused,
    admission,
    patienceMillis: commitPatienceMillis
  })

  return {
    label,
    dialect,
    checkClock,
    read,
    write: async (query) => (await writeAll([query])).flat(),
    writeAll,
    append: async (request) => {
      for (;;) {
        const verdict = await tryAppend(request)
        if (verdict !== "unsure") return verdict
      }
    },
    remove: (queries) =>
      writeAll(
        queries.map(({ sql, values }) => ({
          sql: `WITH removed AS (${sql}), kept AS (${useIdsOf("removed")} ON CONFLICT DO NOTHING) SELECT * FROM removed`,
          values
        }))
      ),
    relay: (audience) => makeRelay(connections, audience),
    // Statements with no parameters are one message and one transaction: the lock never waits for this process.
    changeSchema: async (statements) => {
      await query({ sql: [`SELECT pg_advisory_xact_lock(${migrationLock})`, ...statements].join(";\n"), values: [] })
    }
  }
}
