// Does one tenant's flood of starts keep to its limit, and leave another tenant alone? Run with `npm run bench:flood`.
import { ok } from "node:assert"
import { type ChildProcess, fork } from "node:child_process"
import { once } from "node:events"
import { setTimeout as sleep } from "node:timers/promises"
import { Effect, Layer, ManagedRuntime, Redacted, Schema, Stream } from "effect"
import { Agent, App, Dispatcher, Harness, Tool } from "effect-harness"
import { PostgresStore } from "effect-harness/postgres"
import { FakeProvider } from "effect-harness/testing"
import { startPostgres } from "../test/support/postgres.js"
import { summary } from "./summary.js"

const starts = 2_000
const processes = 3
const limit = 32
const idleSamples = 100
const maxSlowdown = 3

const lookUp = Tool.make("look_up", {
  description: "Look up",
  input: Schema.Struct({}),
  effect: "read",
  run: () => Effect.void
})
const app = {
  agents: [Agent.make("support", { instructions: "Resolve the ticket.", tools: [lookUp] })],
  providers: {
    fake: FakeProvider.layer([
      { calls: [{ name: "look_up" }], delay: "500 millis" },
      { text: "Done", delay: "500 millis" }
    ])
  }
}

const harnessOn = (url: string) => Layer.provideMerge(Harness.layer, PostgresStore.layer({ url: Redacted.make(url) }))

interface Order {
  readonly tenantId: string
  readonly runIds: ReadonlyArray<string>
}

/** Starts all the runs of an order at once, and answers with the tenant when they are durable. */
const serve = async (url: string) => {
  const layer = Layer.provide(Dispatcher.layer({ maxRunsPerTenant: limit }), [App.layer(app), harnessOn(url)])
  const { start } = await ManagedRuntime.make(layer).runPromise(Dispatcher.Dispatcher)
  process.on("message", async ({ tenantId, runIds }: Order) => {
    const one = (runId: string) =>
      start({ agent: "support", request: { tenantId, actorId: "sam", runId, task: "Help" } })
    await Effect.runPromise(Effect.forEach(runIds, one, { concurrency: "unbounded" }))
    process.send?.(tenantId)
  })
  process.on("disconnect", () => process.exit())
  process.send?.("ready")
}

const ask = async (server: ChildProcess, order: Order): Promise<void> => {
  server.send(order)
  while ((await once(server, "message"))[0] !== order.tenantId);
}

/** From the journals: when a run got its owner, and when it ended. */
const spanOf = (runId: string) =>
  Effect.map(Stream.runCollect(Harness.events({ tenantId: "loud", runId })), (chunk) => {
    const events = [...chunk]
    const [first, last] = [events.find(({ kind }) => kind === "run.resumed") ?? events[0], events.at(-1)]
    ok(first && last?.kind === "run.completed" && events.every(({ kind }) => kind !== "run.recovered"))
    return [
      { at: Date.parse(first.occurredAt), change: 1 },
      { at: Date.parse(last.occurredAt), change: -1 }
    ]
  })

const measure = async (url: string, servers: ReadonlyArray<ChildProcess>) => {
  const reader = ManagedRuntime.make(harnessOn(url))
  let quietRuns = 0
  const quietStart = async () => {
    await sleep(100)
    const began = performance.now()
    await ask(servers[quietRuns % processes] as ChildProcess, { tenantId: "quiet", runIds: [`q${quietRuns++}`] })
    return performance.now() - began
  }
  const idle: Array<number> = []
  while (idle.length < 2 * idleSamples) idle.push(await quietStart())

  const runIds = Array.from({ length: starts }, (_, at) => `r${at}`)
  const began = performance.now()
  let acceptedAfter: number | undefined
  const orders = servers.map((server, n) =>
    ask(server, { tenantId: "loud", runIds: runIds.filter((_, at) => at % processes === n) })
  )
  void Promise.all(orders).then(() => (acceptedAfter = performance.now() - began))
  const [arriving, flooded]: [Array<number>, Array<number>] = [[], []]
  while (acceptedAfter === undefined) arriving.push(await quietStart())
  const running = Harness.list({ tenantId: "loud", status: "running", limit: 1 })
  while ((await reader.runPromise(running)).runs.length > 0) flooded.push(await quietStart())
  const finishedAfter = performance.now() - began

  const changes = (await reader.runPromise(Effect.forEach(runIds, spanOf, { concurrency: 8 }))).flat()
  await reader.dispose()
  let [together, most] = [0, 0]
  for (const { change } of changes.sort((a, b) => a.at - b.at || a.change - b.change)) {
    together += change
    most = Math.max(most, together)
  }
  const [before, during] = [summary(idle.slice(idleSamples)).median, summary([...arriving, ...flooded]).median]
  console.table({
    "seconds until all starts were accepted": (acceptedAfter / 1_000).toFixed(1),
    "seconds until all had succeeded": (finishedAfter / 1_000).toFixed(1),
    [`most running together (limit ${limit})`]: most,
    "other tenant's median start, idle (ms)": before.toFixed(1),
    [`  during the flood (${arriving.length + flooded.length} starts)`]: during.toFixed(1),
    [`  while it was arriving (${arriving.length} starts)`]: summary(arriving).median.toFixed(1)
  })
  ok(most <= limit, "more ran together than the limit")
  ok(during <= maxSlowdown * before, "the other tenant was held up")
}

const [, , databaseUrl] = process.argv
if (databaseUrl) await serve(databaseUrl)
else {
  const postgres = await startPostgres()
  const servers: Array<ChildProcess> = []
  try {
    const url = await postgres.createDatabase()
    while (servers.length < processes) servers.push(fork(new URL(import.meta.url), [url], { env: {} }))
    await Promise.all(servers.map((server) => once(server, "message")))
    await measure(url, servers)
  } finally {
    for (const server of servers) if (server.connected) server.disconnect()
    await postgres.stop()
  }
}
