import type { Database, Dialect } from "./Database.js"

export const runs = "effect_harness_runs"
export const entries = "effect_harness_entries"
const migrations = "effect_harness_migrations"

// A partial index serves only queries that repeat its condition, so both take it from here.
export const openStatuses = "('running', 'waiting_for_approval')"
export const isOpen = `status IN ${openStatuses}`

// Each of these keeps an index from all other queries; the first two are always true. To PostgreSQL's planner a tenant
// newer than its statistics has one row, so it would otherwise read through any index that begins with the tenant.
export const forPlainPages = "agent >= ''"
export const forFilteredPages = "actor_id >= ''"
export const isPrunable = `status || '' NOT IN ${openStatuses}`

/** Step N leads to schema version N + 1. A released step is never edited: add one. */
const steps = ({ schema, tableOptions, types }: Dialect): ReadonlyArray<ReadonlyArray<string>> => [
  [
    `CREATE TABLE ${schema}${runs} (
      id ${types.serial},
      tenant_id ${types.name} NOT NULL,
      run_id ${types.name} NOT NULL,
      agent ${types.name} NOT NULL,
      actor_id ${types.name} NOT NULL,
      session_id ${types.name},
      status ${types.name} NOT NULL,
      length INTEGER NOT NULL,
      seal TEXT NOT NULL,
      pending INTEGER NOT NULL,
      created_at ${types.time} NOT NULL,
      updated_at ${types.time} NOT NULL,
      owner INTEGER,
      due_at ${types.time}
    ) ${tableOptions}`,
    `CREATE TABLE ${schema}${entries} (
      run ${types.bigint} NOT NULL REFERENCES ${runs} (id) ON DELETE CASCADE,
      sequence INTEGER NOT NULL,
      format INTEGER NOT NULL,
      key_id TEXT,
      hash TEXT NOT NULL,
      body TEXT NOT NULL,
      PRIMARY KEY (run, sequence)
    ) ${tableOptions}`,
    `CREATE UNIQUE INDEX ${schema}${runs}_key ON ${runs} (run_id, tenant_id)`,
    `CREATE UNIQUE INDEX ${schema}${runs}_claim ON ${runs} (tenant_id, session_id)
      WHERE session_id IS NOT NULL AND ${isOpen}`,
    `CREATE INDEX ${schema}${runs}_newest ON ${runs} (tenant_id, created_at, run_id) WHERE ${forPlainPages}`,
    `CREATE INDEX ${schema}${runs}_status ON ${runs} (tenant_id, status, created_at, run_id)
      WHERE ${forFilteredPages}`,
    `CREATE INDEX ${schema}${runs}_inbox ON ${runs} (tenant_id, created_at, run_id) WHERE pending > 0`,
    `CREATE INDEX ${schema}${runs}_session_newest ON ${runs} (tenant_id, session_id, created_at, run_id)
      WHERE session_id IS NOT NULL AND ${forFilteredPages}`,
    `CREATE INDEX ${schema}${runs}_session_order ON ${runs} (tenant_id, session_id, id) WHERE session_id IS NOT NULL`,
    `CREATE INDEX ${schema}${runs}_due ON ${runs} (due_at, tenant_id, run_id) WHERE due_at IS NOT NULL`,
    `CREATE INDEX ${schema}${runs}_ended ON ${runs} (tenant_id, updated_at) WHERE ${isPrunable}`
  ]
]

const readVersion = async ({ dialect, read }: Database): Promise<number> => {
  const [tables] = await read({ sql: dialect.countTables, values: [migrations] })
  if (Number(tables?.[0]) === 0) return 0
  const [latest] = await read({ sql: `SELECT COALESCE(MAX(version), 0) FROM ${migrations}`, values: [] })
  return Number(latest?.[0])
}

/** Brings the schema up to date. One that already is takes no lock and needs no right to create tables. */
export const migrate = async (database: Database): Promise<void> => {
  const known = steps(database.dialect)
  const version = await readVersion(database)
  if (version > known.length) {
    throw new Error(
      `the database has schema version ${version}, and this release knows up to ${known.length}. Upgrade effect-harness`
    )
  }
  const step = known[version]
  if (step === undefined) return
  try {
    await database.changeSchema([
      `CREATE TABLE IF NOT EXISTS ${database.dialect.schema}${migrations} (version INTEGER PRIMARY KEY)`,
      // Of the processes that start together, all but one fail here, and then find the step done.
      `INSERT INTO ${migrations} (version) VALUES (${version + 1})`,
      ...step
    ])
  } catch (error) {
    if ((await readVersion(database)) === version) throw error
  }
  return migrate(database)
}
