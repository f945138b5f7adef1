import { accessSync, constants, existsSync, statSync } from "node:fs"
import { dirname, resolve } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import Libsql from "libsql"
import type { Query, Rows, Value } from "./Database.js"

/**
 * The file is attached under this name to an empty database in memory. libsql keeps a connection open until its last
 * statement is garbage collected, whereas DETACH closes the file at once.
 */
export const schema = "store"

/** All calls are synchronous, so no transaction stays open across a turn of the event loop. */
export interface Connection {
  readonly all: (query: Query) => Rows
  /** For a statement that gives at most one row, of numbers. */
  readonly first: (sql: string, values: ReadonlyArray<Value>) => Rows[number] | undefined
  readonly run: (sql: string, values: ReadonlyArray<Value>) => void
  readonly exec: (sql: string) => void
  readonly transaction: <A>(work: () => A) => A
  /** Tries `work` again while another process holds the lock it needs. */
  readonly whenUnlocked: <A>(work: () => A) => Promise<A>
  readonly close: () => void
}

export const isLocked = (error: unknown): boolean =>
  error instanceof Libsql.SqliteError && /^SQLITE_(BUSY|PROTOCOL)/.test(error.code)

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

// libsql aborts the process on a parameter of another type.
const checked = (values: ReadonlyArray<Value>): ReadonlyArray<Value> => {
  for (const value of values) {
    if (value !== null && typeof value !== "string" && typeof value !== "number") {
      throw new TypeError(`a value of type ${typeof value} cannot be stored`)
    }
  }
  return values
}

const decoded = (value: Value | Buffer): Value => (Buffer.isBuffer(value) ? value.toString() : value)

export const connect = async (filename: string, lockTimeoutMillis: number): Promise<Connection> => {
  const path = writablePath(filename)
  const db = new Libsql(":memory:")
  const statements = new Map<string, Libsql.Statement<[ReadonlyArray<Value>]>>()
  let isAttached = false

  const withStatement = <A>(sql: string, use: (statement: Libsql.Statement<[ReadonlyArray<Value>]>) => A): A => {
    let statement = statements.get(sql)
    if (statement === undefined) {
      statement = db.prepare<[ReadonlyArray<Value>]>(sql.replaceAll("$", "?"))
      if (statement.reader) statement.raw()
      if (statements.size === maxCachedStatements) statements.clear()
      statements.set(sql, statement)
    }
    try {
      return use(statement)
    } catch (error) {
      // After a failure libsql can run a statement with the values of the call before.
      statements.delete(sql)
      throw error
    }
  }

  const connection: Connection = {
    all: ({ sql, values }) =>
      withStatement(sql, (statement) =>
        (statement.all(checked(values)) as Array<Array<Value | Buffer>>).map((row) => row.map(decoded))
      ),
    first: (sql, values) =>
      withStatement(sql, (statement) => statement.get(checked(values)) as Rows[number] | undefined),
    run: (sql, values) => void withStatement(sql, (statement) => statement.run(checked(values))),
    exec: (sql) => void db.exec(sql),
    transaction: (work) => {
      try {
        db.exec("BEGIN IMMEDIATE")
        const result = work()
        db.exec("COMMIT")
        return result
      } finally {
        if (db.inTransaction) db.exec("ROLLBACK")
      }
    },
    whenUnlocked: async (work) => {
      const deadline = performance.now() + lockTimeoutMillis
      for (;;) {
        // A closed libsql connection aborts the process when it is used.
        if (!db.open) throw new Error("the store is closed")
        try {
          return work()
        } catch (error) {
          if (!isLocked(error) || performance.now() >= deadline) throw error
        }
        await sleep(Math.random() * blockingWaitMillis)
      }
    },
    close: () => {
      statements.clear()
      try {
        if (isAttached) db.exec(`DETACH ${schema}`)
      } finally {
        db.close()
      }
    }
  }

  try {
    db.exec(`PRAGMA busy_timeout = ${blockingWaitMillis}; PRAGMA foreign_keys = ON`)
    await connection.whenUnlocked(() => db.exec(`ATTACH '${path.replaceAll("'", "''")}' AS ${schema}`))
    isAttached = true
    await connection.whenUnlocked(() =>
      db.exec(`PRAGMA ${schema}.journal_mode = WAL; PRAGMA ${schema}.synchronous = FULL;
        PRAGMA ${schema}.journal_size_limit = ${keptLogBytes}`)
    )
    return connection
  } catch (error) {
    connection.close()
    throw error
  }
}
