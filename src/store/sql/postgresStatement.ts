import { createHash } from "node:crypto"
import { getOrSet } from "../getOrSet.js"
import type { Columns, Rows, Value } from "./Database.js"

/** An array is sent as a PostgreSQL array: of text if it holds any, and else of numbers. */
export type Parameter = Value | ReadonlyArray<Value>

export interface Statement {
  readonly sql: string
  readonly values: ReadonlyArray<Parameter>
  /** Set where the plan is worth keeping. It comes from the text, so it means the same on any connection. */
  readonly name?: string
}

/** Rows for a statement to read. They are sent as an array for each column, which any number of rows fit. */
interface Table {
  readonly types: Columns
  readonly rows: Rows
  /** Sends the only row as plain values, which costs both sides less. */
  readonly isLone?: boolean
}

const parametersOf = ({ types, rows, isLone }: Table): ReadonlyArray<Parameter> =>
  isLone ? (rows[0] ?? []) : Object.keys(types).map((_, at) => rows.map((row) => row[at] ?? null))

/**
 * Makes statements whose text depends only on some flags and on which tables they are given. `write` gets each table as
 * an item `t` for a FROM clause, and is called once for each such shape.
 */
export const shaped = <Name extends string, Flags extends object>(
  write: (from: Partial<Record<Name, string>>, flags: Flags) => string
): ((tables: Record<Name, Table>, flags: Flags) => Statement) => {
  const texts = new Map<string, Omit<Statement, "values">>()

  const textFor = (given: ReadonlyArray<readonly [Name, Table]>, flags: Flags) => {
    const from: Partial<Record<Name, string>> = {}
    let parameters = 0
    for (const [name, { types, isLone }] of given) {
      const columns = Object.values(types).map((type) => `$${++parameters}::${type}${isLone ? "" : "[]"}`)
      from[name] = `${isLone ? `(SELECT ${columns})` : `unnest(${columns})`} AS t (${Object.keys(types)})`
    }
    const sql = write(from, flags)
    return { sql, name: `effect_harness_${createHash("sha256").update(sql).digest("hex").slice(0, 32)}` }
  }

  return (tables, flags) => {
    const given = (Object.entries(tables) as Array<[Name, Table]>).filter(([, { rows }]) => rows.length > 0)
    const shape = `${given.map(([name, { isLone }]) => `${name} ${isLone}`)} ${Object.values(flags)}`
    const text = getOrSet(texts, shape, () => textFor(given, flags))
    return { values: ([] as Array<Parameter>).concat(...given.map(([, table]) => parametersOf(table))), ...text }
  }
}
