import type { Dialect } from "../Database.js"
import { entries, forFilteredPages, forPlainPages, isOpen, isPrunable, runs } from "../schema.js"

/** Runs and their entries. */
export const version1 = ({ schema, tableOptions, types }: Dialect): ReadonlyArray<string> => [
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
