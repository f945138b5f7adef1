import type { Database } from "../Database.js"
import { indexOlderRuns } from "./olderRuns.js"
import { version1 } from "./version1.js"
import { version2 } from "./version2.js"

const migrations = "effect_harness_migrations"

/** Each gives the statements that lead to its version. A released step is never edited: add one. */
const steps = [version1, version2]

const readVersion = async ({ dialect, read }: Database): Promise<number> => {
  const [tables] = await read({ sql: dialect.countTables, values: [migrations] })
  if (Number(tables?.[0]) === 0) return 0
  const [latest] = await read({ sql: `SELECT COALESCE(MAX(version), 0) FROM ${migrations}`, values: [] })
  return Number(latest?.[0])
}

/** Brings the schema up to date. One that already is takes no lock and needs no right to create tables. */
export const migrate = async (database: Database): Promise<void> => {
  const version = await readVersion(database)
  if (version > steps.length) {
    throw new Error(
      `the database has schema version ${version}, and this release knows up to ${steps.length}. Upgrade effect-harness`
    )
  }
  const step = steps[version]
  if (step === undefined) return indexOlderRuns(database)
  try {
    await database.changeSchema([
      `CREATE TABLE IF NOT EXISTS ${database.dialect.schema}${migrations} (version INTEGER PRIMARY KEY)`,
      // Of the processes that start together, all but one fail here, and then find the step done.
      `INSERT INTO ${migrations} (version) VALUES (${version + 1})`,
      ...step(database.dialect)
    ])
  } catch (error) {
    if ((await readVersion(database)) === version) throw error
  }
  return migrate(database)
}
