import { spawn } from "node:child_process"
import * as Effect from "effect/Effect"
import { ExitCode } from "../exit.js"
import { Host } from "../Host.js"
import { define, type Leaf } from "../parse/define.js"
import { supportOps } from "../setup/app.js"
import { suggester } from "../setup/suggest.js"

// Ctrl-C reaches the demo by itself, and a second signal would cut its tidying up short.
const PATIENCE_MILLIS = 1_000

const play = Effect.async<number, Error>((resume) => {
  const child = spawn(process.execPath, [supportOps("demo.js")], { stdio: "inherit" })
  child.once("error", (error) => resume(Effect.fail(error)))
  child.once("close", (code) => resume(Effect.succeed(code ?? ExitCode.failed)))
  return Effect.async((closed) => {
    child.once("close", () => closed(Effect.void))
    setTimeout(() => child.kill(), PATIENCE_MILLIS)
  })
})

export const demo: Leaf = define(
  {
    name: "demo",
    summary: "Watch a refund pause for approval and resume in another process",
    details: ["It needs no key and no network, and leaves no files."]
  },
  {},
  Effect.fnUntraced(function* () {
    const { out } = yield* Host
    if ((yield* play) !== 0) return ExitCode.failed
    const suggest = yield* suggester({ tenant: "acme", app: "demo" })
    out.line()
    out.line("Now try it yourself:")
    out.line(`  ${suggest("run", ["Refund $180 on order 1042"], "--actor sam")}`, "cyan")
    return ExitCode.ok
  })
)
