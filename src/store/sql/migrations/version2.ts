import { amountColumns, usageKeyColumns } from "../counters.js"
import type { Dialect } from "../Database.js"
import {
  counters,
  deliveries,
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
  toBeIndexed,
  usage,
  usedIds
} from "../schema.js"

/**
 * Sessions that belong to an actor, ids that stay used, ended and stalled runs in the inbox, the queue, trees, search,
 * quotas, usage and the outbox. What takes reading the journals follows in `indexOlderRuns`.
 */
export const version2 = (dialect: Dialect): ReadonlyArray<string> => {
  const { schema, tableOptions, keyedTableOptions, types } = dialect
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
      `summary TEXT DEFAULT ${toBeIndexed}`,
      `restored_at ${types.time}`,
      "countersignature TEXT"
    ].map((column) => `ALTER TABLE ${runs} ADD COLUMN ${column}`),
    `UPDATE ${runs} SET shared_session = 1 WHERE (tenant_id, session_id) IN (
      SELECT tenant_id, session_id FROM ${runs} WHERE session_id IS NOT NULL
      GROUP BY tenant_id, session_id HAVING MIN(actor_id) <> MAX(actor_id))`,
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
