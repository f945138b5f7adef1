import { createInterface } from "node:readline"
import { setImmediate, setTimeout } from "node:timers/promises"
import * as Effect from "effect/Effect"
import { exact } from "../display/characters.js"
import { type CliError, refusal, usageError } from "./exit.js"
import { Host, type Source } from "./Host.js"

const SETTLE_MILLIS = 50

/** Keys that were pressed before a question was shown do not answer it. */
const dropTypeAhead = async (stdin: Source): Promise<void> => {
  // In raw mode the terminal also hands over a line that has no Enter yet.
  stdin.setRawMode?.(true)
  stdin.resume()
  await setTimeout(SETTLE_MILLIS)
  // A busy machine can fire the timer before the input has been polled.
  await setImmediate()
  stdin.pause()
  stdin.setRawMode?.(false)
}

/** One line from the terminal, or undefined at the end of input. */
export const ask: (question: string) => Effect.Effect<string | undefined, never, Host> = Effect.fnUntraced(
  function* (question) {
    const { stdin, out } = yield* Host
    yield* Effect.uninterruptible(Effect.promise(() => dropTypeAhead(stdin)))
    if (stdin.readableEnded) return undefined
    // The terminal does the editing, so Ctrl-C stays a signal.
    const lines = createInterface({ input: stdin, terminal: false })
    const answer = yield* Effect.async<string | undefined>((resume) => {
      lines.once("line", (line) => resume(Effect.succeed(line.trim())))
      lines.once("close", () => resume(Effect.succeed(undefined)))
      out.verbatim(`${exact(question)} `)
    }).pipe(Effect.ensuring(Effect.sync(() => lines.close())))
    if (answer === undefined) out.line()
    return answer
  }
)

/** Asks until the answer is one of the words or its first letter. Enter alone, or the end of input, chooses none. */
export const choose = <const Word extends string>(
  question: string,
  words: ReadonlyArray<Word>
): Effect.Effect<Word | undefined, never, Host> =>
  Effect.flatMap(ask(question), (answer) => {
    if (!answer) return Effect.succeed(undefined)
    const chosen = words.find((word) => [word, word[0]].includes(answer.toLowerCase()))
    return chosen ? Effect.succeed(chosen) : choose(question, words)
  })

export const confirm = (question: string): Effect.Effect<boolean, never, Host> =>
  Effect.map(choose(`${question} [y/N]`, ["yes", "no"]), (word) => word === "yes")

export const demandConsent: (
  given: { readonly yes: boolean; readonly json: boolean },
  what: string
) => Effect.Effect<void, CliError, Host> = Effect.fnUntraced(function* (given, what) {
  if (given.yes) return
  const { interactive } = yield* Host
  if (!interactive || given.json) return yield* usageError(`This deletes ${what} for good. Add --yes to go ahead`)
  if (!(yield* confirm(`Delete ${what} for good?`))) return yield* refusal("Nothing was deleted")
})
