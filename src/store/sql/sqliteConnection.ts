import { accessSync, constants, existsSync, statSync } from "node:fs"
import { dirname, resolve } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { DatabaseSync, type StatementSyncInstance } from "@photostructure/sqlite"
import * as Either from "effect/Either"
import type { Query, Rows, Value } from "./Database.js"

/**
 * The file is attached under this name to an empty database in memory. Version 1 of the driver keeps a closed
 * connection's file open until its last statement is garbage collected, whereas DETACH closes it at once.
 */
export const schema = "store"

/** All calls are synchronous, so no transaction stays open across a turn of the event loop. */
export interface Connection {
  readonly all: (query: Query) => Rows
  readonly first: (sql: string, values: ReadonlyArray<Value>) => Rows[number] | undefined
  readonly run: (sql: string, values: ReadonlyArray<Value>) => void
  readonly exec: (sql: string) => void
  readonly transaction: <A>(work: () => A) => A
  /** Tries `work` again while another process holds the lock it needs. */
  readonly whenUnlocked: <A>(work: () => A) => Promise<A>
  readonly close: () => void
}

// SQLITE_BUSY and SQLITE_PROTOCOL, by their fixed texts: the driver leaves the code off some of its errors.
export const isLocked = (error: unknown): boolean =>
  error instanceof Error && /database is locked|locking protocol/.test(error.message)

/** Without the fix, a checkpoint that races another connection's write can lose commits. */
export const hasWalResetFix = (version: string): boolean => {
  const [major = 0, minor = 0, patch = 0] = version.split(".").map(Number)
  const firstFixedPatch = { 44: 6, 50: 7, 51: 3 }[minor] ?? Number.POSITIVE_INFINITY
  return major > 3 || (major === 3 && (minor > 51 || patch >= firstFixedPatch))
}

// SQLite's own wait for a lock stops the event loop, so it is kept short and repeated.
const blockingWaitMillis = 5
const maxCachedStatements = 200
// The log is reused once it reaches 4 MB. Without a limit it would keep the size of the largest commit.
const keptLogBytes = 8_000_000

// SQLite says only "unable to open", and opens a read-only file without a word.
const writablePath = (filename: string): string => {
  if (filename === ":memory:") return filename
  if (filename === "") throw new Error("the file name is empty")
  const path = resolve(filename)
  if (!existsSync(dirname(path))) throw new Error(`the folder ${dirname(path)} does not exist`)
  if (existsSync(path) && !statSync(path).isFile()) throw new Error("it is not a file")
  for (const needed of [dirname(path), path].filter((name) => existsSync(name))) {
    try {
      accessSync(needed, constants.W_OK)
    } catch {
      throw new Error(`${needed} is read-only for this process`)
    }
  }
  return path
}

export const connect = async (filename: string, lockTimeoutMillis: number): Promise<Connection> => {
  const path = writablePath(filename)
  const db = new DatabaseSync(":memory:")
  const statements = new Map<string, StatementSyncInstance>()

  const prepared = (sql: string): StatementSyncInstance => {
    let statement = statements.get(sql)
    if (statement === undefined) {
      statement = db.prepare(sql.replaceAll("$", "?"))
      statement.setReturnArrays(true)
      if (statements.size === maxCachedStatements) statements.clear()
      statements.set(sql, statement)
    }
    return statement
  }

  const connection: Connection = {
    all: ({ sql, values }) => prepared(sql).all(...values),
    first: (sql, values) => prepared(sql).get(...values),
    // The driver's own `run` builds a report of the changes, which takes a quarter of an insert's time.
    run: (sql, values) => void prepared(sql).get(...values),
    exec: (sql) => db.exec(sql),
    transaction: (work) => {
      try {
        connection.run("BEGIN IMMEDIATE", [])
        const result = work()
        connection.run("COMMIT", [])
        return result
      } finally {
        if (db.isTransaction) db.exec("ROLLBACK")
      }
    },
    whenUnlocked: async (work) => {
      const deadline = performance.now() + lockTimeoutMillis
      for (;;) {
        try {
          return work()
        } catch (error) {
          if (!isLocked(error) || performance.now() >= deadline) throw error
        }
        await sleep(Math.random() * blockingWaitMillis)
      }
    },
    close: () => {
      try {
        db.exec(`DETACH ${schema}`)
      } finally {
        db.close()
      }
    }
  }

  try {
    const version = String(connection.first("SELECT sqlite_version()", [])?.[0])
    if (!hasWalResetFix(version)) throw new Error(`SQLite ${version} can lose commits. Use 3.51.3 or later`)
    db.exec(`PRAGMA busy_timeout = ${blockingWaitMillis}; PRAGMA foreign_keys = ON`)
    await connection.whenUnlocked(() => connection.run(`ATTACH ? AS ${schema}`, [path]))
    // Without fullfsync, macOS does not make the drive flush. Without secure_delete, deleted text stays in the file.
    await connection.whenUnlocked(() =>
      db.exec(`PRAGMA ${schema}.journal_mode = WAL; PRAGMA ${schema}.synchronous = FULL; PRAGMA fullfsync = ON;
        PRAGMA ${schema}.secure_delete = ON; PRAGMA ${schema}.journal_size_limit = ${keptLogBytes}`)
    )
    return connection
  } catch (error) {
    // DETACH fails if the file was never attached.
    Either.try(connection.close)
    throw error
  }
}
