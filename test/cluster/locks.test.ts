import { SqlClient } from "@effect/sql"
import { Effect, Layer, Logger, LogLevel, ManagedRuntime } from "effect"
import { App } from "effect-harness"
import { Cluster } from "effect-harness/cluster"
import { expect, it, onTestFinished } from "vitest"
import { layerPool } from "../../src/cluster/pool.js"
import { resolveSettings } from "../../src/cluster/settings.js"
import { makeWorld } from "../app/world.js"
import { startRelay } from "../support/relay.js"
import { observe, postgresOfFile, until } from "./support.js"

const postgres = postgresOfFile()

const startRunner = (url: string) => {
  const runtime = ManagedRuntime.make(
    Layer.provide(Cluster.layer({ url, drainTimeout: 0, failoverAfter: 3_000 }), [
      App.layer(makeWorld().app),
      Logger.minimumLogLevel(LogLevel.None)
    ])
  )
  onTestFinished(() => runtime.dispose())
  return runtime.runPromiseExit(Effect.void)
}

it("starts a runner though another vanished with the set-up lock", async () => {
  const url = await postgres().createDatabase()
  const [relay, database] = [await startRelay(url), observe(url)]
  const struck = relay.arm({ at: "SET LOCAL", lose: 0, silences: "machine" })
  void startRunner(relay.url)
  await struck
  expect(await startRunner(url)).toMatchObject({ _tag: "Success" })
  await until(async () => expect(await database.placed()).toBe(1))
  relay.close()
})

it("takes the shards of a runner that vanished in the middle of a heartbeat", async () => {
  const url = await postgres().createDatabase()
  const [relay, database] = [await startRelay(url), observe(url)]
  await startRunner(relay.url)
  await until(async () => expect(await database.placed()).toBe(1))
  const [vanished] = await database.query<{ address: string }>("SELECT address FROM effect_harness_cluster_runners")
  await relay.arm({ at: "effect_harness_cluster_locks", lose: 5, silences: "machine" })
  await startRunner(url)
  const takenOver = `effect_harness_cluster_locks WHERE address <> '${vanished?.address}'`
  await until(async () => expect(await database.count(takenOver)).toBe(128))
  relay.close()
})

it.each(["on", "off"])("gives the engine's values to the server exactly, with standard strings %s", async (setting) => {
  const url = `${await postgres().createDatabase()}?options=-c%20standard_conforming_strings%3D${setting}`
  const values = ["'", "\\", "\\'; --", "$2 $& $$", '"é😀"', "", null]
  const rows = await Effect.flatMap(SqlClient.SqlClient, (sql) =>
    Effect.forEach(values, (value) => sql`SELECT ${value}::text, ${-7}::int + 1, ${2n ** 60n}::bigint`.values)
  ).pipe(Effect.provide(layerPool(resolveSettings({ url }))), Effect.runPromise)
  expect(rows.flat()).toEqual(values.map((value) => [value, -6, String(2n ** 60n)]))
})
