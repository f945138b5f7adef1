// A server in a process of its own. Its model says what the parent process sends it.
import { on } from "node:events"
import { Effect, Layer, Redacted } from "effect"
import { Agent, App, Dispatcher, Harness, Provider } from "effect-harness"
import { ApiKeys, Server } from "effect-harness/http"
import { PostgresStore } from "effect-harness/postgres"

const { url, entries } = JSON.parse(process.argv[2] ?? "")
process.setMaxListeners(0)

const model = async (_, { onDeltas }) => {
  let whole = ""
  process.send("asked")
  for await (const [{ text, ends }] of on(process, "message")) {
    onDeltas([{ kind: "text.delta", text }])
    whole += text
    if (ends) break
  }
  return whole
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
      Layer.provide(Dispatcher.layer()),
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
