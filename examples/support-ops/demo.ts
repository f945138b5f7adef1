// Plays each scene in a process of its own. The two share nothing but the files in a temporary folder.
import { fork } from "node:child_process"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import * as Config from "effect/Config"
import * as ConfigError from "effect/ConfigError"
import * as Console from "effect/Console"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Harness } from "effect-harness"
import { SqliteStore } from "effect-harness/sqlite"
import * as Ledger from "./Ledger.js"
import { dollars, Orders } from "./Orders.js"
import { providers } from "./providers.js"
import { approve, request, ticket } from "./scenes.js"
import { count, line } from "./timeline.js"

const PAUSED = 75

const names = Object.keys(providers) as [keyof typeof providers]
const providerName = Config.literal(...names)("SUPPORT_OPS_PROVIDER").pipe(Config.withDefault("scripted" as const))

const play = Effect.fnUntraced(function* (scene: string, folder: string) {
  const { status } = yield* Effect.provide(scene === "request" ? request : approve, [
    providers[yield* providerName],
    Orders.layerFile(join(folder, "ledger.db")),
    Harness.layer.pipe(Layer.provide(SqliteStore.layer({ filename: join(folder, "runs.db") })))
  ])
  return status === "succeeded" ? 0 : status === "waiting_for_approval" ? PAUSED : 1
})

const inNewProcess = (scene: string, folder: string, title: string) =>
  Effect.async<number, Error>((resume, signal) => {
    const child = fork(fileURLToPath(import.meta.url), [scene, folder], { signal })
    console.log(`\nProcess ${child.pid}: ${title}`)
    child.once("error", (error) => resume(Effect.fail(error)))
    child.once("close", (code) => resume(Effect.succeed(code ?? 1)))
  }).pipe(Effect.tap(Console.log(line("exit", "the process has ended"))))

const direct = Effect.gen(function* () {
  yield* Console.log(`SupportOps on the ${yield* providerName} provider`)
  const folder = yield* Effect.acquireRelease(
    Effect.sync(() => mkdtempSync(join(tmpdir(), "support-ops-"))),
    (folder) => Effect.sync(() => rmSync(folder, { recursive: true }))
  )
  let code = yield* inNewProcess("request", folder, "sam, at acme, gives the agent a ticket")
  if (code === PAUSED) code = yield* inNewProcess("approve", folder, "later, the refund comes up for approval")

  const ledger = yield* Ledger.file(join(folder, "ledger.db"))
  const refunds = yield* ledger.refundsOf(ticket.tenantId, "1042")
  yield* Console.log(
    `\nThe payment ledger holds ${count(refunds.length, "refund")}, ${dollars(Ledger.sumOf(refunds))} in all.`
  )
  return code
}).pipe(Effect.scoped)

// Only a forked process has a channel to its parent.
const [scene, folder] = process.send ? process.argv.slice(2) : []
const main: Effect.Effect<number, unknown> = scene && folder ? play(scene, folder) : direct

const explain = (error: ConfigError.ConfigError): string =>
  ConfigError.isMissingData(error) ? `Set ${error.path.join("_")} to use this provider.` : String(error)

main.pipe(
  Effect.catchIf(ConfigError.isConfigError, (error) => Effect.as(Console.error(explain(error)), 1)),
  Effect.andThen((code) => {
    process.exitCode = code
  }),
  NodeRuntime.runMain
)
