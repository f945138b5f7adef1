// A server in a process of its own. Its model says a first piece, and the rest when the parent process says so.
import { once } from "node:events"
import { Effect, Layer, Redacted } from "effect"
import { Agent, App, Dispatcher, Harness, Provider } from "effect-harness"
import { ApiKeys, Server } from "effect-harness/http"
import { PostgresStore } from "effect-harness/postgres"

const { url, entries } = JSON.parse(process.argv[2] ?? "")
const released = once(process, "message")

/** A task that is a number asks for that many more pieces, of 1,000 characters each. */
const model = async ({ prompt }, { onDeltas }) => {
  const count = Number(prompt.at(-1).content[0].text) || 0
  const pieces = ["First. ", ...Array(count).fill("x".repeat(1_000)), "Last."]
  for (const text of pieces) {
    onDeltas([{ kind: "text.delta", text }])
    await released
    await new Promise(setImmediate)
  }
  return pieces.join("")
}

const app = {
  agents: [Agent.make("desk", { instructions: "Answer." })],
  providers: { main: Provider.layerModel(model) }
}

Effect.flatMap(Server.Server, (server) =>
  Effect.andThen(
    Effect.sync(() => process.send(server.url)),
    Effect.never
  )
).pipe(
  Effect.provide(
    Server.layer({ port: 0 }).pipe(
      Layer.provide(Dispatcher.layer({ maxRunsPerTenant: 1_000 })),
      Layer.provide([App.layer(app), Harness.layer, ApiKeys.layer(entries)]),
      Layer.provide(PostgresStore.layer({ url: Redacted.make(url) }))
    )
  ),
  Effect.runFork
)

process.on("disconnect", () => process.exit())
process.on("SIGUSR2", () => {
  globalThis.gc()
  process.send(process.memoryUsage().heapUsed)
})
