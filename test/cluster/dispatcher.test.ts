import { EntityAddress, EntityId, EntityType, Runner, Runners, ShardId, Snowflake } from "@effect/cluster"
import { Headers } from "@effect/platform"
import * as NodeClusterSocket from "@effect/platform-node/NodeClusterSocket"
import { RpcClient, RpcSerialization } from "@effect/rpc"
import { Duration, Effect, Exit, Layer, Logger, LogLevel, ManagedRuntime } from "effect"
import { App, Dispatcher, Harness, type RunRequest, RunStore } from "effect-harness"
import { Cluster } from "effect-harness/cluster"
import { expect, it, onTestFinished } from "vitest"
import { makeWorld } from "../app/world.js"
import { observe, postgresOfFile, range, until } from "./support.js"

const postgres = postgresOfFile()

type Services = Dispatcher.Dispatcher | Harness.Harness

/** Runs Effects on a Layer that lives until the test ends. */
const open = async (layer: Layer.Layer<Services, unknown>) => {
  const runtime = ManagedRuntime.make(Layer.provide(layer, Logger.minimumLogLevel(LogLevel.None)))
  onTestFinished(() => runtime.dispose())
  await runtime.runtime()
  return <A, E>(effect: Effect.Effect<A, E, Services>) => runtime.runPromise(effect)
}

/** Several runners in this process. They talk through their sockets and the database all the same. */
const newCluster = async (size: number, options: Partial<Cluster.Options> = {}) => {
  const url = await postgres().createDatabase()
  const world = makeWorld()
  const app = App.layer({
    ...world.app,
    providers: { ...world.app.providers, keyless: Layer.fail("no key") }
  })
  const runner = () => open(Layer.provide(Cluster.layer({ url, drainTimeout: 0, ...options }), app))
  const [run = expect.unreachable()] = await Promise.all(range(size).map(runner))
  const database = observe(url)
  await until(async () => expect(await database.placed()).toBe(size))
  return { ...world, ...database, url, app, run }
}

const start = (request: Partial<RunRequest>, names: { agent?: string; provider?: string } = {}) =>
  Effect.flatMap(Dispatcher.Dispatcher, (dispatcher) =>
    dispatcher.start({
      agent: "clerk",
      ...names,
      request: { tenantId: "acme", actorId: "sam", runId: "r1", task: "pay", ...request }
    })
  )

const wake = Effect.flatMap(Dispatcher.Dispatcher, (dispatcher) => dispatcher.wake({ tenantId: "acme", runId: "r1" }))

const inspect = (runId: string, tenantId = "acme") => Harness.inspect({ tenantId, runId })

it("refuses a start with the very errors of the local dispatcher", async () => {
  const harness = { limits: { maxTaskBytes: 100 } }
  const cluster = await newCluster(3, { harness })
  const local = await open(
    Dispatcher.layer().pipe(
      Layer.provideMerge(Harness.layerWith(harness)),
      Layer.provide([cluster.app, RunStore.layerMemory])
    )
  )
  const refusals = (runId: string) =>
    Effect.zipRight(
      Effect.repeatN(start({ runId, sessionId: runId }), 1),
      Effect.forEach(
        [
          start({ runId, task: "another task" }),
          start({ runId: `${runId}-next`, sessionId: runId }),
          start({ runId }, { agent: "" }),
          start({ runId }, { provider: "unknown" }),
          start({ runId }, { provider: "keyless" }),
          start({ runId, task: "x".repeat(101) }),
          start({ runId: "nul\0" }),
          start({ runId, budget: { maxSteps: -1 } }),
          start({ runId: `${runId}-unpriced`, budget: { maxCostUsd: 1 } })
        ],
        Effect.flip
      )
    )

  for (const runId of ["a", "b"]) {
    const [expected, errors] = await Promise.all([local(refusals(runId)), cluster.run(refusals(runId))])
    expect(errors.map((error) => [error.constructor, error.toJSON()])).toEqual(
      expected.map((error) => [error.constructor, error.toJSON()])
    )
    expect(new Set(errors.map(({ _tag }) => _tag)).size).toBe(6)
  }
})

it("carries any request unchanged, and keeps two tenants' runs of one id apart", async () => {
  const { run } = await newCluster(2)
  const runId = "'; -- 😀".padEnd(256, "r")
  const request = {
    runId,
    task: "pay \0 \ud800 \n",
    budget: { maxDuration: Duration.minutes(2) },
    attachments: [{ type: "image", mediaType: "image/png", data: "A".repeat(200_000) }]
  } as const
  for (const tenantId of ["t".repeat(256), "acme"]) {
    await run(start({ ...request, tenantId, actorId: tenantId }))
    expect((await run(inspect(runId, tenantId))).request).toMatchObject({
      ...request,
      actorId: tenantId,
      budget: { maxDuration: 120_000 }
    })
  }
})

it("queues a tenant's starts past its limit, and refuses those past the queue", async () => {
  const { run, release, count } = await newCluster(2, { maxRunsPerTenant: 2, maxQueuedPerTenant: 1 })
  for (const runId of ["a", "b"]) await run(start({ runId, task: "hold" }))
  await run(start({ runId: "c", task: "end" }))
  expect(await run(Effect.flip(start({ runId: "d" })))).toMatchObject({ _tag: "TenantBusy" })
  await run(start({ runId: "c", tenantId: "globex", task: "end" }))
  expect(await count("effect_harness_runs WHERE queued = 1")).toBe(1)
  await run(release)
  await until(async () => expect(await count("effect_harness_runs WHERE status = 'succeeded'")).toBe(4))
})

it("resumes a run that was answered with no word to the cluster", async () => {
  const { run, paid } = await newCluster(2)
  await run(start({}))
  const pendingId = await until(async () => (await run(inspect("r1"))).pending[0]?.id ?? expect.unreachable())
  await run(Harness.decide({ tenantId: "acme", runId: "r1", actorId: "kim", pendingId, verdict: "approve" }))
  await until(() => expect(paid).toEqual(["acme/r1"]))
})

it("puts no task in a message, and prunes finished messages", async () => {
  const { run, count, query } = await newCluster(1, { failoverAfter: "3 seconds" })
  await query(`CREATE TABLE seen AS SELECT payload FROM effect_harness_cluster_messages;
    CREATE RULE seeing AS ON INSERT TO effect_harness_cluster_replies DO ALSO
      INSERT INTO seen SELECT payload FROM effect_harness_cluster_messages WHERE id = NEW.request_id`)
  await run(start({ task: "a secret" }))
  await until(async () => expect((await run(inspect("r1"))).status).toBe("succeeded"))
  await run(wake)

  await until(async () => expect(await count("seen")).toBeGreaterThan(0))
  expect(await count("seen WHERE payload LIKE '%a secret%'")).toBe(0)
  for (const table of ["messages", "replies"]) {
    await until(async () => expect(await count(`effect_harness_cluster_${table}`)).toBe(0))
  }
})

it("has the server end a transaction that a frozen runner leaves open", async () => {
  const { run, query } = await newCluster(1, { failoverAfter: "3 seconds" })
  await query(`CREATE TABLE seen (timeout text);
    CREATE RULE seeing AS ON INSERT TO effect_harness_cluster_replies DO ALSO
      INSERT INTO seen VALUES (current_setting('idle_in_transaction_session_timeout'))`)
  await run(wake)
  await until(async () => expect(await query("SELECT DISTINCT timeout FROM seen")).toEqual([{ timeout: "1500ms" }]))
})

it("listens on loopback, and takes no message that is not in the database", async () => {
  const { query } = await newCluster(1)
  const [row] = await query<{ runner: string }>("SELECT runner FROM effect_harness_cluster_runners")
  const { address } = Runner.Runner.decodeSync(row?.runner ?? "")
  expect(address.host).toBe("127.0.0.1")

  const answer = await Effect.gen(function* () {
    const protocol = yield* (yield* Runners.RpcClientProtocol)(address)
    const client = yield* Effect.provideService(Runners.makeRpcClient, RpcClient.Protocol, protocol)
    return yield* client.Effect({
      persisted: false,
      request: {
        _tag: "Request",
        requestId: Snowflake.Snowflake(1n),
        address: EntityAddress.EntityAddress.make({
          shardId: ShardId.make("default", 1),
          entityType: EntityType.EntityType.make("Run"),
          entityId: EntityId.make("r1")
        }),
        tag: "Wake",
        payload: { tenantId: "acme", runId: "r1" },
        headers: Headers.empty
      }
    })
  }).pipe(
    Effect.scoped,
    Effect.provide(Layer.provide(NodeClusterSocket.layerClientProtocol, RpcSerialization.layerNdjson)),
    Effect.flip,
    Effect.runPromise
  )
  expect(answer._tag).toBe("EntityNotAssignedToRunner")
})

it("goes on after the database has crashed and come back", async () => {
  const { run, paid } = await newCluster(2)
  await run(start({}))
  const pendingId = await until(async () => (await run(inspect("r1"))).pending[0]?.id ?? expect.unreachable())
  await postgres().restart({
    mode: "immediate",
    whileDown: async () => expect((await run(Effect.flip(start({ runId: "r2" }))))._tag).toBe("StoreError")
  })
  await until(() => run(start({ runId: "r2" })))
  const decision = { tenantId: "acme", runId: "r1", actorId: "kim", pendingId, verdict: "approve" } as const
  await until(() => run(Harness.decide(decision)))
  await until(() => expect(paid).toEqual(["acme/r1"]))
})

it("keeps its tables in the schema that the URL names", async () => {
  const url = await postgres().createDatabase()
  await postgres().sql(url, "CREATE SCHEMA desk")
  const cluster = Cluster.layer({ url: `${url}?options=-c%20search_path%3Ddesk` })
  await (await open(Layer.provide(cluster, App.layer(makeWorld().app))))(start({}))
  const schemas = "SELECT DISTINCT schemaname FROM pg_tables WHERE tablename LIKE 'effect_harness%'"
  expect(await postgres().sql(url, schemas)).toBe("desk")
})

it("names the cause when it cannot start", async () => {
  const url = await postgres().createDatabase()
  const failureOf = async (options: Cluster.Options) => {
    const layer = Layer.provide(Cluster.layer(options), App.layer(makeWorld().app))
    const exit = await Effect.runPromiseExit(Effect.flip(Effect.scoped(Layer.build(layer))))
    return Exit.isSuccess(exit) ? `${exit.value._tag}: ${exit.value.message}` : "no typed error"
  }
  expect(await failureOf({ url: "runs.db" })).toMatch(/^StoreError: .*expected a URL like postgres:/)
  expect(await failureOf({ url, port: postgres().port })).toMatch(/^ListenError: .*127.0.0.1, port \d+: .*EADDRINUSE/)
  await postgres().sql(url, "CREATE ROLE reader LOGIN; GRANT SELECT ON ALL TABLES IN SCHEMA public TO reader")
  expect(await failureOf({ url: url.replace("postgres@", "reader@") })).toMatch(/^StoreError: .*permission denied/)
})

it.each([
  [{ host: "0.0.0.0" }, "set listenHost"],
  [{ host: "::" }, "set listenHost"],
  [{ host: "it's" }, "host must be"],
  [{ port: 70_000 }, "port must be"],
  [{ failoverAfter: 0 }, "failoverAfter must be"],
  [{ maxRunsPerTenant: 0 }, "maxRunsPerTenant must be"]
])("refuses the option %o", (options, fault) => {
  expect(() => Cluster.layer({ url: "postgres://127.0.0.1/runs", ...options })).toThrow(fault)
})
