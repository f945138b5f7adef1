import * as Effect from "effect/Effect"
import { describeError } from "../../contract/describe.js"
import { type CliError, usageError } from "../exit.js"
import { Host, type Source } from "../Host.js"

// The harness has its own, lower limit. This one keeps an endless pipe from filling the memory first.
const MAX_INPUT_BYTES = 32 * 1024 * 1024

const readAll = async (stdin: Source): Promise<string> => {
  const chunks: Array<Buffer> = []
  let size = 0
  for await (const chunk of stdin) {
    size += chunk.length
    if (size > MAX_INPUT_BYTES) throw new Error(`it is longer than ${MAX_INPUT_BYTES} bytes`)
    chunks.push(chunk)
  }
  return new TextDecoder("utf-8", { fatal: true }).decode(Buffer.concat(chunks)).replaceAll("\r\n", "\n").trim()
}

/** The given text, or for "-" that of standard input. */
export const textOf: (given: string, what: string) => Effect.Effect<string, CliError, Host> = Effect.fnUntraced(
  function* (given, what) {
    const { stdin } = yield* Host
    const text = yield* Effect.tryPromise({
      try: async () => (given === "-" ? readAll(stdin) : given),
      catch: (error) => usageError(`The ${what} could not be read from standard input: ${describeError(error)}`)
    })
    return text.trim() === "" ? yield* usageError(`The ${what} is empty`) : text
  }
)
