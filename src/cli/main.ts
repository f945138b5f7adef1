import { readFileSync } from "node:fs"
import { constants } from "node:os"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { redactText } from "../trust/redaction.js"
import { root } from "./commands/index.js"
import { ExitCode, explain } from "./exit.js"
import { Host, type Process } from "./Host.js"
import { Screen } from "./output/Screen.js"
import { helpFor } from "./parse/help.js"
import { route } from "./parse/route.js"

const version = (): string => JSON.parse(readFileSync(new URL("../../package.json", import.meta.url), "utf8")).version

const dispatch = Effect.fnUntraced(function* (args: ReadonlyArray<string>) {
  const { out, stopSignal } = yield* Host
  const request = yield* route(root, args)
  if (request.kind !== "execute") {
    out.verbatim(request.kind === "help" ? helpFor(request.path, request.entry) : `${version()}\n`)
    return ExitCode.ok
  }
  const { entry, action } = request
  const stopped = Effect.map(stopSignal, (signal) => (entry.runsUntilStopped ? 0 : 128 + constants.signals[signal]))
  return (yield* Effect.raceFirst(Effect.scoped(action), stopped)) ?? ExitCode.ok
})

/** Runs one command line, and gives its exit code once its output is flushed. */
export const main = (args: ReadonlyArray<string>, { stdout, stderr, ...process }: Process): Effect.Effect<number> =>
  Effect.flatMap(Layer.makeMemoMap, (memoMap) => {
    const [out, err] = [new Screen(stdout), new Screen(stderr)]
    const interactive = Boolean(process.stdin.isTTY && stdout.isTTY)
    const report = (cause: Cause.Cause<unknown>): number => {
      const { code, message } = explain(Cause.squash(cause))
      err.line(`error: ${redactText(process.redactors, message)}`, "red")
      return code
    }
    return dispatch(args).pipe(
      Effect.catchAllCause((cause) => Effect.sync(() => report(cause))),
      Effect.zipLeft(out.flush),
      Effect.map((code) => {
        // A reader that has seen enough is no fault, whereas a full disk is.
        if (out.failure === undefined || out.failure.code === "EPIPE") return code
        err.line(`error: The output could not be written: ${out.failure.message}`, "red")
        return ExitCode.setup
      }),
      Effect.zipLeft(err.flush),
      Effect.provideService(Host, { ...process, out, err, interactive, memoMap })
    )
  })
