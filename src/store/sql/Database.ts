import type { Audience, Relay } from "../bus.js"
import type { Append } from "../RunStore.js"

export type Value = string | number | null
export type Rows = ReadonlyArray<ReadonlyArray<Value>>

/** Names and types that both databases understand. */
export type Columns = Readonly<Record<string, "text" | "integer" | "bigint" | "numeric" | "float8">>

/** SQL text with `$1`, `$2` and so on, and their values. */
export interface Query {
  readonly sql: string
  readonly values: ReadonlyArray<Value>
}

/** `refused`: the run's length, its used id, its missing root or the session's claim is in the way. */
export type Written = "appended" | "refused" | "over_quota"

/** The few words that SQLite and PostgreSQL do not share. */
export interface Dialect {
  /** Goes before the name of a new table or index. */
  readonly schema: string
  readonly tableOptions: string
  /** The same, for a table whose primary key is not serial. */
  readonly keyedTableOptions: string
  readonly types: {
    /** A primary key that rises with each insert. */
    readonly serial: string
    readonly bigint: string
    /** Text that is ordered by code point. */
    readonly name: string
    readonly time: string
  }
  /** Counts the tables, in the schema where new ones go, whose name is `$1`. */
  readonly countTables: string
  /** A table with a `value` for each element of the JSON array in a parameter. */
  readonly elements: (parameter: string) => string
  /** `column IN (select)`, written so that it looks each value up in the column's index. */
  readonly oneOf: (column: string, select: string) => string
  /** Ends a SELECT whose rows must not change before the statement does. It passes over those that others hold. */
  readonly lockFreeRows: string
  /** Set where a comparison of rows cannot seek in an index on an expression. */
  readonly needsPlainBound?: true
}

/**
 * What the SQL store needs from a database. It speaks in Promises because the work is shared between callers: it must
 * not take on one caller's interruption, Clock or open transaction.
 */
export interface Database {
  /** Names the database in errors. Holds no secret. */
  readonly label: string
  readonly dialect: Dialect
  readonly read: (query: Query) => Promise<Rows>
  /** Resolves once the change is durable. */
  readonly write: (query: Query) => Promise<Rows>
  /** Writes in one transaction. Each statement gives rows, and sees all that was committed before it began. */
  readonly writeAll: (queries: ReadonlyArray<Query>) => Promise<ReadonlyArray<Rows>>
  readonly append: (append: Append) => Promise<Written>
  /** Like `writeAll`, for DELETEs that give `tenant_id, run_id` of each run. It keeps their ids used. */
  readonly remove: (queries: ReadonlyArray<Query>) => Promise<ReadonlyArray<Rows>>
  /** Set where published texts can reach other processes. */
  readonly relay?: (audience: Audience) => Relay
  /** Runs statements in one transaction, and never beside another such call in any process. */
  readonly changeSchema: (statements: ReadonlyArray<string>) => Promise<void>
}
