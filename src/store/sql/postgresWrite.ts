import type { Socket } from "node:net"
import type { Rows, Value } from "./Database.js"
import type { Driver } from "./postgresConnections.js"

/** An array is sent as a PostgreSQL array: of text if it holds any, and else of numbers. */
export type Parameter = Value | ReadonlyArray<Value>

export interface Statement {
  readonly sql: string
  readonly values: ReadonlyArray<Parameter>
}

/** The protocol's messages, as `pg` offers them to a statement that sends itself. */
interface Wire {
  readonly stream: Socket
  readonly parse: (message: { text: string }) => void
  readonly bind: (message: { portal: string; values: ReadonlyArray<Buffer | string | null> }) => void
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

/**
 * Runs statements that write and give rows, as text, and commits them. After a failure the connection must be dropped.
 *
 * The driver would send Execute and then Sync. Between the two the server holds the statement's row locks under no
 * timeout, so a machine that vanished there would jam every other. Fetching from the bound statements executes and
 * commits them in one message. Unlike literals, bound values stay out of the server's log.
 */
export const writeWhole = (driver: Driver, statements: ReadonlyArray<Statement>): Promise<ReadonlyArray<Rows>> =>
  new Promise((resolve, reject) => {
    const encoded = statements.map(({ sql, values }) => ({ text: sql, values: values.map(encode) }))
    const results: Array<Array<Rows[number]>> = []
    const statement = {
      submit: (wire: Wire) => {
        wire.stream.cork()
        for (const [place, { text, values }] of encoded.entries()) {
          wire.parse({ text })
          wire.bind({ portal: portal(place), values })
        }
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
