import { appendFileSync, existsSync, readFileSync } from "node:fs"
import * as Effect from "effect/Effect"
import { describeError } from "../../contract/describe.js"
import type { ApiKeys } from "../../http/index.js"
import { type CliError, setupError } from "../exit.js"

const textOf = (path: string): string => new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(path))

// One entry a line, so that adding a key is an append, and revoking one is deleting a line.
const entriesIn = (text: string): Array<ApiKeys.Entry> =>
  text.split(/\r\n?|\n/).flatMap((line, index) => {
    if (line.trim() === "") return []
    try {
      return [JSON.parse(line.trim())]
    } catch {
      // The parser's own message quotes the line, which may be a key.
      throw new Error(
        `line ${index + 1} is not an entry that \`effect-harness keys create\` wrote, as JSON on one line`
      )
    }
  })

const using = <A>(path: string, use: () => A): Effect.Effect<A, CliError> =>
  Effect.try({ try: use, catch: (error) => setupError(`The key file ${path} cannot be used: ${describeError(error)}`) })

/** `ApiKeys.layer` checks the entries. */
export const readKeyFile = (path: string): Effect.Effect<ReadonlyArray<ApiKeys.Entry>, CliError> =>
  using(path, () => entriesIn(textOf(path)))

export const addToKeyFile = (path: string, entry: ApiKeys.Entry): Effect.Effect<void, CliError> =>
  using(path, () => {
    const text = existsSync(path) ? textOf(path) : ""
    // A file of another kind is left as it is.
    if (!entriesIn(text).every((each) => typeof each?.hash === "string")) throw new Error("it holds something else")
    const separator = text === "" || text.endsWith("\n") ? "" : "\n"
    appendFileSync(path, `${separator}${JSON.stringify(entry)}\n`, { mode: 0o600 })
  })
