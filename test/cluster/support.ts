import { once } from "node:events"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { FetchHttpClient } from "@effect/platform"
import { PgClient } from "@effect/sql-pg"
import { Chunk, Effect, Layer, ManagedRuntime, Redacted, Schedule, Stream } from "effect"
import { Harness } from "effect-harness"
import { Client } from "effect-harness/http"
import { PostgresStore } from "effect-harness/postgres"
import { afterAll, beforeAll, expect, onTestFinished, vi } from "vitest"
import { processesOf } from "../store/processes.js"
import { type PostgresServer, startPostgres } from "../support/postgres.js"
import { keyOf, openLedger, tenantOf, tokenOf } from "./business.js"
import type { Report, Setup, Trap } from "./runner.js"

/** Waits until `check` stops throwing. The limit only ends a test that hangs, however busy the machine. */
export const until = <A>(check: () => A | Promise<A>) => vi.waitFor(check, { interval: 100, timeout: 240_000 })

/** Sets up PostgreSQL for one test file. */
export const postgresOfFile = (settings?: Record<string, string | number>) => {
  let server: PostgresServer
  beforeAll(async () => {
    server = await startPostgres(settings)
  })
  afterAll(() => server?.stop())
  return () => server
}

/** Looks into a cluster's database from outside. It creates nothing until a journal is first read. */
export const observe = (url: string) => {
  const pool = PgClient.layer({ url: Redacted.make(url), maxConnections: 4 })
  const direct = ManagedRuntime.make(pool)
  const journals = ManagedRuntime.make(Layer.provide(Harness.layer, PostgresStore.layer({ url })))
  onTestFinished(async () => void (await Promise.all([direct.dispose(), journals.dispose()])))

  const query = <Row extends object>(statement: string) =>
    direct.runPromise(Effect.flatMap(PgClient.PgClient, (sql) => sql.unsafe<Row>(statement)))
  const count = async (from: string) => Number((await query<{ n: string }>(`SELECT count(*) n FROM ${from}`))[0]?.n)
  return {
    query,
    count,
    /** How many runners hold shards, once all shards are held. */
    placed: async () => {
      const rows = await query<{ n: string }>("SELECT count(*) n FROM effect_harness_cluster_locks GROUP BY address")
      return rows.reduce((sum, { n }) => sum + Number(n), 0) === 128 ? rows.length : 0
    },
    inspect: (n: number) => journals.runPromise(Harness.inspect(keyOf(n))),
    events: async (n: number) => Chunk.toArray(await journals.runPromise(Stream.runCollect(Harness.events(keyOf(n)))))
  }
}

const clients = new Map<string, Client.Client>()

/** Deriving a client costs more than a call, so they are kept. */
export const clientOf = (url: string, token: string) => {
  const make = Effect.provide(Client.make({ url, token: Redacted.make(token) }), FetchHttpClient.layer)
  const client = clients.get(url + token) ?? Effect.runSync(make)
  clients.set(url + token, client)
  return client
}

type Tuning = Partial<Pick<Setup, "modelMillis" | "paymentMillis">> & Partial<Setup["cluster"]>

/** A runner that has died or frozen, or is busy, is no reason for a caller to give up. */
const passing = ["RequestError", "ResponseError", "ServiceUnavailable", "TenantBusy", "TimeoutException"]

/** Gives a function that makes an empty database and ledger, on which a test starts runner processes. */
export const clustersOfFile = () => {
  const postgres = postgresOfFile()
  const spawn = processesOf(new URL("runner.ts", import.meta.url))

  return async ({ modelMillis = 0, paymentMillis = 0, ...options }: Tuning = {}) => {
    const url = await postgres().createDatabase()
    const ledger = mkdtempSync(join(tmpdir(), "effect-harness-ledger-"))
    onTestFinished(() => rmSync(ledger, { recursive: true, force: true }))
    const verbose = process.env.CLUSTER_LOG !== undefined
    const setup: Setup = { cluster: { ...options, url }, ledger, modelMillis, paymentMillis, verbose }
    const serving = new Set<string>()

    /** Starts the process. It joins the cluster when told to, and reaches the database at `by`. */
    const load = async (by = url) => {
      const child = spawn()
      const exited = once(child, "exit").then(([code, signal]) => signal ?? code)
      const next = () =>
        Promise.race([
          once(child, "message").then(([message]): Report => message),
          exited.then((how) => Promise.reject(new Error(`The runner ended with ${how}`)))
        ])
      await next()
      return async () => {
        child.send({ ...setup, cluster: { ...setup.cluster, url: by } })
        const { url } = (await next()) as { url: string }
        serving.add(url)
        void exited.then(() => serving.delete(url))
        return {
          url,
          exited,
          signal: (signal: NodeJS.Signals) => child.kill(signal),
          /** Gives the number of the run whose payment sprang the trap. */
          trap: async (trap: Trap) => {
            child.send(trap)
            const [{ trappedOrder }] = await once(child, "message")
            return trappedOrder as number
          }
        }
      }
    }

    const startThree = async () => Promise.all((await Promise.all([load(), load(), load()])).map((join) => join()))

    let turn = 0
    const nextUrl = () => [...serving][turn++ % serving.size] ?? expect.unreachable("No runner is left")
    /** Calls the API about run `n`, on the given runner or else on each in turn, as a load balancer would. */
    const call = <A, E extends { _tag: string }>(
      n: number,
      actorId: "sam" | "kim",
      use: (client: Client.Client, runId: string) => Effect.Effect<A, E>,
      runner?: { url: string }
    ) =>
      Effect.sync(() => clientOf(runner?.url ?? nextUrl(), tokenOf(tenantOf(n), actorId))).pipe(
        Effect.flatMap((client) => use(client, keyOf(n).runId)),
        Effect.timeout("10 seconds"),
        Effect.retry({ while: ({ _tag }) => passing.includes(_tag), schedule: Schedule.spaced(100) }),
        Effect.runPromise
      )

    const start = (n: number, dollars: number, provider?: string) =>
      call(n, "sam", (client, runId) =>
        client.start({ agent: "support", provider, runId, task: `Refund $${dollars} on order ${n}` })
      )

    return { ...observe(url), url, ledger: openLedger(ledger), load, startThree, call, start }
  }
}

export type TestCluster = Awaited<ReturnType<ReturnType<typeof clustersOfFile>>>

export const range = (length: number) => Array.from({ length }, (_, n) => n)
