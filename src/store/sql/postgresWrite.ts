import type { Socket } from "node:net"
import { getOrSet } from "../getOrSet.js"
import type { Rows, Value } from "./Database.js"
import type { Driver } from "./postgresConnections.js"
import type { Parameter, Statement } from "./postgresStatement.js"

/** The protocol's messages, as `pg` offers them to a statement that sends itself. */
interface Wire {
  readonly stream: Socket
  readonly parse: (message: { text: string; name: string }) => void
  readonly bind: (message: { portal: string; statement: string; values: ReadonlyArray<Buffer | string | null> }) => void
  readonly execute: () => void
  readonly query: (text: string) => void
}

const textType = 25
const portal = (place: number): string => `effect_harness_write_${place}`

// In the binary form nothing is escaped, so quotes cost no more than letters.
const textArray = (texts: ReadonlyArray<Value>): Buffer => {
  const [dimensions, hasNulls, firstIndex] = [1, 1, 1]
  const header = [dimensions, hasNulls, textType, texts.length, firstIndex]
  const textBytes = texts.reduce<number>((sum, text) => sum + Buffer.byteLength(String(text ?? "")), 0)
  const bytes = Buffer.allocUnsafe(4 * (header.length + texts.length) + textBytes)
  let at = 0
  for (const word of header) at = bytes.writeInt32BE(word, at)
  for (const text of texts) {
    const length = bytes.write(String(text ?? ""), at + 4)
    at = bytes.writeInt32BE(text === null ? -1 : length, at) + length
  }
  return bytes
}

const encode = (value: Parameter): Buffer | string | null => {
  if (value === null) return null
  if (typeof value !== "object") return String(value)
  return value.some((item) => typeof item === "string") ? textArray(value) : `{${value.map(String)}}`
}

// A kept plan outlives the size that its tables had. Made while they were small, it would go on reading them whole. The
// cost that forbids this would set off the compiler, where a table has to be read whole.
const keepPlans = {
  name: "effect_harness_keep_plans",
  text: `SELECT set_config('plan_cache_mode', 'force_generic_plan', true), set_config('enable_seqscan', 'off', true),
    set_config('jit', 'off', true)`,
  values: []
}

const namesKnownTo = new WeakMap<Driver, Set<string>>()

/**
 * Runs statements that write and give rows, as text, and commits them. After a failure the connection must be dropped.
 *
 * The driver would send Execute and then Sync. Between the two the server holds the statement's row locks under no
 * timeout, so a machine that vanished there would jam every other. Fetching from the bound statements executes and
 * commits them in one message. Unlike literals, bound values stay out of the server's log.
 *
 * With `mayName`, a statement that has a name is parsed and planned once on each connection.
 */
export const writeWhole = (
  driver: Driver,
  statements: ReadonlyArray<Statement>,
  mayName: boolean
): Promise<ReadonlyArray<Rows>> =>
  new Promise((resolve, reject) => {
    const encoded = statements.map(({ sql, values, name = "" }) => ({
      text: sql,
      name: mayName ? name : "",
      values: values.map(encode)
    }))
    const known = getOrSet(namesKnownTo, driver, () => new Set())
    const results: Array<Array<Rows[number]>> = []
    const statement = {
      submit: (wire: Wire) => {
        const bind = ({ text, name, values }: (typeof encoded)[number], portal: string) => {
          if (!known.has(name)) wire.parse({ text, name })
          if (name !== "") known.add(name)
          wire.bind({ portal, statement: name, values })
        }
        wire.stream.cork()
        if (encoded.some(({ name }) => name !== "")) {
          bind(keepPlans, "")
          wire.execute()
        }
        for (const [place, statement] of encoded.entries()) bind(statement, portal(place))
        wire.query(encoded.map((_, place) => `FETCH ALL FROM ${portal(place)}`).join(";"))
        wire.stream.uncork()
      },
      // The driver wraps this where the pool has a `query_timeout`.
      callback: (error?: unknown) => (error ? reject(error) : resolve(results)),
      handleRowDescription: () => results.push([]),
      handleDataRow: ({ fields }: { fields: Rows[number] }) => results.at(-1)?.push(fields),
      handleCommandComplete: () => {},
      handleError: (error: unknown) => statement.callback(error),
      handleReadyForQuery: () => statement.callback()
    }
    driver.query(statement)
  })
