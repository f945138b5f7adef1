import { Layer, Logger, LogLevel, ManagedRuntime } from "effect"
import { App, Dispatcher, Harness } from "effect-harness"
import { Cluster } from "effect-harness/cluster"
import { PostgresStore } from "effect-harness/postgres"
import { expect, it } from "vitest"
import { makeWorld } from "../app/world.js"
import { startRelay } from "../support/relay.js"
import { postgresOfFile, until } from "./support.js"

const postgres = postgresOfFile()

// A shutdown that waited for the store's timeout, or for a lease, would outlast the test.
const options = { timeout: "1 hour", drainTimeout: 0 } as const
const harness = { limits: { lease: "1 hour", writeGrace: 0 } } as const

const layers = {
  server: (url: string) =>
    Dispatcher.layer(options).pipe(
      Layer.provide(Harness.layerWith(harness)),
      Layer.provide(PostgresStore.layer({ ...options, url }))
    ),
  runner: (url: string) => Cluster.layer({ ...options, url, harness })
}

it.each(["server", "runner"] as const)("a %s stops though its run's append went into a black hole", async (kind) => {
  const relay = await startRelay(await postgres().createDatabase())
  const { app, held, release } = makeWorld()
  const layer: Layer.Layer<Dispatcher.Dispatcher, unknown, App.Catalogue> = layers[kind](relay.url)
  const runtime = ManagedRuntime.make(Layer.provide(layer, [App.layer(app), Logger.minimumLogLevel(LogLevel.None)]))
  const { start, wake } = await runtime.runPromise(Dispatcher.Dispatcher)
  const key = { tenantId: "acme", runId: "r" }
  await runtime.runPromise(start({ agent: "clerk", request: { ...key, actorId: "sam", task: "hold" } }))
  await until(() => expect(held).toEqual(["r"]))

  const struck = relay.arm({ at: "tool.completed", silences: "machine" })
  await Promise.all([struck, runtime.runPromise(release)])
  await runtime.runPromise(wake(key))
  await expect(runtime.dispose()).resolves.toBeUndefined()
})
