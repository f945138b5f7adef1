// Each scenario throws if `serve` does not hold, and otherwise says what happened.
import { deepEqual, equal, match, ok } from "node:assert/strict"
import { setTimeout as sleep } from "node:timers/promises"
import { type Shape, startEndlessVendor } from "./endlessVendor.js"
import { type Served, type ServeOptions, type Site, type Tenant, tenants, until } from "./site.js"

export const ids = (count: number): Array<string> => Array.from({ length: count }, (_, at) => `r${at}`)

export const tally = (values: ReadonlyArray<unknown>): Record<string, number> => {
  const counts: Record<string, number> = {}
  for (const value of values) counts[String(value)] = (counts[String(value)] ?? 0) + 1
  return counts
}

export const statusesOf = async (server: Served, tenant: Tenant, count: number): Promise<Record<string, number>> =>
  tally(await Promise.all(ids(count).map(async (runId) => (await server.settled(tenant, runId)).status)))

export const startAll = (server: Served, tenant: Tenant, count: number, task: string): Promise<unknown> =>
  Promise.all(ids(count).map((runId) => server.start(tenant, runId, task)))

export const stopsCleanly = async (server: Served): Promise<void> => equal(await server.stop(), 0)

/** The rounds come one after another, and the streams of a round at once. */
export const endlessStreams = async (
  site: Site,
  piece: string,
  rounds: ReadonlyArray<ReadonlyArray<Shape>>,
  limits: object = {}
): Promise<string> => {
  const vendor = await startEndlessVendor(piece)
  try {
    const server = await site.serve({ limits, env: { VENDOR_URL: vendor.url } })
    for (const [round, shapes] of rounds.entries()) {
      await Promise.all(shapes.map((shape, at) => server.start("acme", `${round}-${at}`, shape, shape.split("/")[0])))
      await server.start("globex", `${round}`, "Greet", "chat")
      for (const at of shapes.keys()) {
        const { status, outcome } = await server.settled("acme", `${round}-${at}`)
        equal(status, "failed")
        match(outcome.error.message, /maxEventBytes|heap/)
      }
      equal((await server.settled("globex", `${round}`)).status, "succeeded")
    }
    await stopsCleanly(server)
    return `${rounds.flat().length} failed, naming the limit; another tenant's runs succeeded`
  } finally {
    vendor.close()
  }
}

/** Starts `serve` again whenever it dies, as a supervisor would, until one outlives `work`. */
const supervise = async (site: Site, options: ServeOptions, work: (server: Served) => Promise<unknown>) => {
  for (let crashes = 0; crashes < 100; crashes++) {
    const server = await site.serve(options)
    const hasDied = await work(server).then(
      () => false,
      async (error) => (await Promise.race([server.ended, sleep(5_000)])) !== undefined || Promise.reject(error)
    )
    if (!hasDied) return { server, crashes }
  }
  throw new Error("The crashes do not end")
}

export const crashingTools = async (site: Site, runs: number): Promise<string> => {
  const limits = { lease: "1 second", maxRecoveries: 2 }
  const { server, crashes } = await supervise(site, { limits }, async (server) => {
    await startAll(server, "globex", runs, "steps:think")
    await startAll(server, "acme", runs, "steps:crash")
    await until("all have ended", async () => (await server.isIdle("acme")) && server.isIdle("globex"))
  })
  deepEqual(await statusesOf(server, "globex", runs), { succeeded: runs })
  deepEqual(await statusesOf(server, "acme", runs), { failed: runs })
  await stopsCleanly(server)
  return `${crashes} crashes; the guilty runs failed, and every bystander succeeded`
}

export const crashingReconcile = async (site: Site, runs: number): Promise<string> => {
  const limits = { lease: "1 second", maxRecoveries: 1 }
  const first = await site.serve({ limits })
  await startAll(first, "acme", runs, "steps:lose_then_crash")
  deepEqual(await statusesOf(first, "acme", runs), { waiting_for_approval: runs })
  await startAll(first, "globex", runs, "steps:think")
  site.go()
  await first.ended
  const { server, crashes } = await supervise(site, { limits }, async (server) => {
    await sleep(12_000)
    await statusesOf(server, "globex", runs)
  })
  deepEqual(await statusesOf(server, "globex", runs), { succeeded: runs })
  deepEqual(await statusesOf(server, "acme", runs), { waiting_for_approval: runs })
  ok(crashes < runs, "A reconcile stopped the server twice")
  await stopsCleanly(server)
  return `${crashes + 1} crashes; the writes wait for a person, and every bystander succeeded`
}

/** Each of `tenantCount` tenants opens `streams` at the end of a paused run with a journal of `megabytes`. */
export const idleStreams = async (site: Site, megabytes: number, tenantCount: number, streams: number) => {
  const server = await site.serve({ env: { RESULT_BYTES: "750000" } })
  const responses: Array<Response> = []
  for (const tenant of tenants.slice(0, tenantCount)) {
    await server.start(tenant, "long", `steps:${"export,".repeat(megabytes)}ask`)
    const { status, head } = await server.settled(tenant, "long")
    equal(status, "waiting_for_approval")
    const open = () => server.send(tenant, `/runs/long/events?after=${head.sequence}`)
    responses.push(...(await Promise.all(ids(streams).map(open))))
  }
  const [open, refused] = [tenantCount * Math.min(streams, 512), tenantCount * Math.max(streams - 512, 0)]
  deepEqual(tally(responses.map(({ status }) => status)), { 200: open, ...(refused > 0 && { 429: refused }) })
  await sleep(1_500)
  equal((await server.get("acme", "/runs/long")).status, "waiting_for_approval")
  await stopsCleanly(server)
  return `${open} open, ${refused} got 429`
}

export const wideBodies = async (site: Site): Promise<string> => {
  const server = await site.serve()
  const post = async (bytes: number) =>
    (await server.send("acme", "/runs", `{"agent":"worker","task":[${"{},".repeat(bytes / 3)}0]}`)).status
  deepEqual(tally(await Promise.all(ids(10).map(() => post(3_900_000)))), { 413: 10 })
  equal(await post(39_000_000), 413)
  await stopsCleanly(server)
  return "all got 413"
}
