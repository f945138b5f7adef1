// SupportOps on SQLite, in a process that a test can kill. With STALL, it hangs just after the money has moved.
import { once } from "node:events"
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { App, Dispatcher, Harness } from "effect-harness"
import { ApiKeys, Server } from "effect-harness/http"
import { SqliteStore } from "effect-harness/sqlite"
import { agents, providers } from "../../examples/support-ops/app.js"
import * as Ledger from "../../examples/support-ops/Ledger.js"
import { Orders } from "../../examples/support-ops/Orders.js"

const { FOLDER, STALL } = process.env

// Loading is the slow part, so the test has it done before it needs the server.
process.send?.("loaded")
const [port] = await once(process, "message")

const stall = Effect.suspend(() => {
  process.send?.("paid")
  return Effect.never
})

const services = Layer.unwrapScoped(
  Effect.map(Ledger.file(`${FOLDER}/ledger.db`), (ledger) =>
    Orders.layer(STALL ? { ...ledger, pay: (...payment) => Effect.zipLeft(ledger.pay(...payment), stall) } : ledger)
  )
)

Server.layer({ port }).pipe(
  Layer.tap((context) =>
    Effect.provide(
      Effect.tap(Server.Server, ({ url }) => process.send?.(url)),
      context
    )
  ),
  Layer.provide(Dispatcher.layer({ sweepInterval: 100 })),
  Layer.provide([
    App.layer({ agents, providers, services }),
    Harness.layerWith({ limits: { lease: "1 second" } }),
    ApiKeys.layerConfig
  ]),
  Layer.provide(SqliteStore.layer({ filename: `${FOLDER}/runs.db` })),
  Layer.launch,
  NodeRuntime.runMain
)
