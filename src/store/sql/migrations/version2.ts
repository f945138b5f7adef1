import * as Arrays from "effect/Array"
import * as Either from "effect/Either"
import { eventIn } from "../../../lifecycle/format.js"
import { uncertainOf } from "../../../lifecycle/pending.js"
import { fold } from "../../../lifecycle/transition.js"
import { amountColumns, usageKeyColumns } from "../counters.js"
import type { Database, Rows } from "../Database.js"
import {
  counters,
  deliveries,
  entries,
  forSearches,
  holds,
  isInInbox,
  isOpen,
  isQueued,
  isRoot,
  labels,
  nextTry,
  runs,
  sessionOwner,
  slots,
  subscriptions,
  usage,
  usedIds
} from "../schema.js"

const runsPerScan = 5_000
const journalsPerRead = 50

// Spares reading most journals: where a run succeeded and so did each of its calls, no write is uncertain.
// PostgreSQL could answer an EXISTS by reading every entry, for each scan anew.
const mayBeUncertain = `NOT ${isOpen} AND (status <> 'succeeded' OR 0 < (
  SELECT COUNT(*) FROM ${entries} WHERE run = r.id AND (body LIKE '{"kind":"tool.uncertain"%' OR
    body LIKE '{"kind":"tool.completed"%' AND body NOT LIKE '%"result":{"status":"completed"%')))`

/** A journal that cannot be read counts for none. It stays as it is, and fails when it is loaded. */
const uncertainWritesIn = (journal: Rows): number =>
  Either.try(() => journal.map(([, sequence, body]) => eventIn(String(body), "run", Number(sequence)))).pipe(
    Either.flatMap((events) => Either.try(() => uncertainOf(Either.getOrThrow(fold(events))).length)),
    Either.getOrElse(() => 0)
  )

/** Statements that put each ended run with an uncertain write into the inbox. */
const recountPending = async ({ read }: Database): Promise<Array<string>> => {
  const select = (sql: string): Promise<Rows> => read({ sql, values: [] })
  const updates: Array<string> = []
  for (let after = 0; ; ) {
    const scanned = await select(`SELECT id, CASE WHEN ${mayBeUncertain} THEN 1 END
      FROM ${runs} r WHERE id > ${after} ORDER BY id LIMIT ${runsPerScan}`)
    const suspects = scanned.flatMap(([id, isSuspect]) => (isSuspect === null ? [] : [Number(id)]))
    for (const ids of Arrays.chunksOf(suspects, journalsPerRead)) {
      const rows = await select(
        `SELECT run, sequence, body FROM ${entries} WHERE run IN (${ids}) ORDER BY run, sequence`
      )
      for (const [id, journal] of Object.entries(Arrays.groupBy(rows, ([run]) => String(run)))) {
        const pending = uncertainWritesIn(journal)
        if (pending > 0) updates.push(`UPDATE ${runs} SET pending = ${pending} WHERE id = ${id}`)
      }
    }
    if (scanned.length < runsPerScan) return updates
    after = Number(scanned.at(-1)?.[0])
  }
}

/**
 * Sessions that belong to an actor, ids that stay used, ended and stalled runs in the inbox, the queue, trees, search,
 * quotas, usage and the outbox.
 */
export const version2 = async (database: Database): Promise<ReadonlyArray<string>> => {
  const { schema, tableOptions, keyedTableOptions, types } = database.dialect
  const ofRun = `run ${types.bigint} NOT NULL REFERENCES ${runs} (id) ON DELETE CASCADE`
  return [
    `CREATE TABLE ${schema}${usedIds} (
      tenant_id ${types.name} NOT NULL,
      digest ${types.name} NOT NULL,
      PRIMARY KEY (tenant_id, digest)
    ) ${keyedTableOptions}`,
    `CREATE TABLE ${schema}${slots} (
      tenant_id ${types.name} NOT NULL,
      slot INTEGER NOT NULL,
      run_id ${types.name} NOT NULL,
      owner_before INTEGER,
      held_until ${types.time} NOT NULL,
      PRIMARY KEY (tenant_id, slot),
      UNIQUE (run_id, tenant_id)
    ) ${keyedTableOptions}`,
    `CREATE TABLE ${schema}${labels} (
      ${ofRun},
      label ${types.name} NOT NULL,
      tenant_id ${types.name} NOT NULL,
      created_at ${types.time} NOT NULL,
      run_id ${types.name} NOT NULL,
      PRIMARY KEY (run, label)
    ) ${keyedTableOptions}`,
    `CREATE INDEX ${schema}${labels}_newest ON ${labels} (label, tenant_id, created_at, run_id)`,
    `CREATE TABLE ${schema}${counters} (
      tenant_id ${types.name} NOT NULL,
      counter ${types.name} NOT NULL,
      used ${types.bigint} NOT NULL,
      PRIMARY KEY (tenant_id, counter)
    ) ${keyedTableOptions}`,
    `CREATE TABLE ${schema}${holds} (
      ${ofRun},
      counter ${types.name} NOT NULL,
      tenant_id ${types.name} NOT NULL,
      amount ${types.bigint} NOT NULL,
      PRIMARY KEY (run, counter)
    ) ${keyedTableOptions}`,
    `CREATE INDEX ${schema}${holds}_counter ON ${holds} (counter, tenant_id)`,
    `CREATE TABLE ${schema}${usage} (
      tenant_id ${types.name} NOT NULL,
      dimension ${types.name} NOT NULL,
      day ${types.name} NOT NULL,
      name ${types.name} NOT NULL,
      shard INTEGER NOT NULL DEFAULT 0,
      ${amountColumns.map((name) => `${name} ${types.time} NOT NULL`)},
      PRIMARY KEY (${usageKeyColumns}, shard)
    ) ${keyedTableOptions}`,
    `CREATE TABLE ${schema}${subscriptions} (name ${types.name} NOT NULL PRIMARY KEY, kinds TEXT) ${keyedTableOptions}`,
    `CREATE TABLE ${schema}${deliveries} (
      id ${types.serial},
      ${ofRun},
      subscription ${types.name} NOT NULL,
      sequence INTEGER NOT NULL,
      tenant_id ${types.name} NOT NULL,
      run_id ${types.name} NOT NULL,
      due_at ${types.time},
      attempts INTEGER NOT NULL DEFAULT 0,
      error TEXT,
      UNIQUE (run, subscription, sequence)
    ) ${tableOptions}`,
    `CREATE INDEX ${schema}${deliveries}_due ON ${deliveries} (subscription, due_at, tenant_id, run_id, sequence)`,
    ...[
      "shared_session INTEGER NOT NULL DEFAULT 0",
      "pending_entries TEXT",
      "queued INTEGER NOT NULL DEFAULT 0",
      `retry_at ${types.time}`,
      "tries INTEGER",
      "crashes INTEGER",
      "stalled TEXT",
      `root_id ${types.name}`,
      "summary TEXT",
      `restored_at ${types.time}`,
      "countersignature TEXT"
    ].map((column) => `ALTER TABLE ${runs} ADD COLUMN ${column}`),
    `UPDATE ${runs} SET shared_session = 1 WHERE (tenant_id, session_id) IN (
      SELECT tenant_id, session_id FROM ${runs} WHERE session_id IS NOT NULL
      GROUP BY tenant_id, session_id HAVING MIN(actor_id) <> MAX(actor_id))`,
    ...(await recountPending(database)),
    `DROP INDEX ${runs}_inbox`,
    `DROP INDEX ${runs}_due`,
    `CREATE INDEX ${schema}${runs}_inbox ON ${runs} (tenant_id, created_at, run_id) WHERE ${isInInbox}`,
    `CREATE INDEX ${schema}${runs}_due ON ${runs} (${nextTry}, tenant_id, run_id) 
      WHERE ${nextTry} IS NOT NULL AND ${isRoot}`,
    `CREATE INDEX ${schema}${runs}_queue ON ${runs} (tenant_id, id) WHERE ${isQueued}`,
    `CREATE INDEX ${schema}${runs}_tree ON ${runs} (root_id, tenant_id, created_at, run_id) WHERE root_id IS NOT NULL`,
    `CREATE INDEX ${schema}${runs}_actor ON ${runs} (actor_id, tenant_id, created_at, run_id) WHERE ${forSearches}`,
    `CREATE INDEX ${schema}${runs}_agent ON ${runs} (agent, tenant_id, created_at, run_id) WHERE ${forSearches}`,
    `DROP INDEX ${runs}_claim`,
    `DROP INDEX ${runs}_session_order`,
    `CREATE UNIQUE INDEX ${schema}${runs}_claim ON ${runs} (tenant_id, session_id, ${sessionOwner()})
      WHERE session_id IS NOT NULL AND ${isOpen}`,
    `CREATE INDEX ${schema}${runs}_session_order ON ${runs} (tenant_id, session_id, ${sessionOwner()}, id)
      WHERE session_id IS NOT NULL`
  ]
}
