import * as Effect from "effect/Effect"
import type * as Tool from "../agent/Tool.js"
import { WithAttachments } from "../contract/Attachment.js"
import { logFailure } from "../contract/logFailure.js"
import type { ToolResult } from "../contract/Tool.js"

/** A tool's output on its way to the journal, with what the tool vouches for in it. */
export class Vouched {
  constructor(
    readonly output: unknown,
    readonly values: true | ReadonlyArray<string>
  ) {}

  /** The values have the size limit of a result, and those past it are not trusted. */
  mark(result: ToolResult, maxBytes: number): ToolResult {
    if (result.status !== "completed") return result
    let room = maxBytes
    const fits = (value: string): boolean => {
      room -= Buffer.byteLength(value) + 1
      return room >= 0
    }
    return { ...result, vouches: this.values === true || this.values.filter(fits) }
  }
}

const isValue = (value: unknown): boolean => ["string", "number", "bigint", "boolean"].includes(typeof value)

const valuesIn = (given: unknown): Array<string> => {
  if (!Array.isArray(given)) throw new Error("it has to give a list of values")
  return [...new Set(given.flat(Number.POSITIVE_INFINITY).filter(isValue).map(String))]
}

/** A function that fails vouches for nothing. The result stands, since the tool has done its work. */
export const vouching = (
  { name, vouches }: Pick<Tool.Any, "name" | "vouches">,
  value: unknown
): Effect.Effect<unknown> => {
  if (typeof vouches !== "function") return Effect.succeed(vouches ? new Vouched(value, true) : value)
  const output = value instanceof WithAttachments ? value.output : value
  return Effect.catchAllCause(
    Effect.sync(() => new Vouched(value, valuesIn(vouches(output as never)))),
    (cause) => Effect.as(logFailure(`The vouches of ${name} failed`, cause), value)
  )
}
