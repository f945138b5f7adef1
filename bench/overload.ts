// Does the real `serve`, with a heap of 256 MB, hold under each strain? Run with `npx tsx bench/overload.ts [NAME...]`.
import { deepEqual, equal, match, ok, rejects } from "node:assert/strict"
import { once } from "node:events"
import { type AddressInfo, connect, createServer } from "node:net"
import { setTimeout as sleep } from "node:timers/promises"
import { everyShape } from "../test/processes/overload/endlessVendor.js"
import {
  crashingReconcile,
  crashingTools,
  endlessStreams,
  idleStreams,
  ids,
  startAll,
  statusesOf,
  stopsCleanly,
  tally,
  wideBodies
} from "../test/processes/overload/scenarios.js"
import {
  install,
  openSite,
  type Served,
  type Site,
  tenants,
  uninstall,
  until
} from "../test/processes/overload/site.js"
import { type PostgresServer, startPostgres } from "../test/support/postgres.js"

/** `drainTimeout`, `writeGrace` and 15 seconds. */
const DOCUMENTED_STOP_SECONDS = 40

const onPostgres =
  (scenario: (site: Site, db: string, postgres: PostgresServer) => Promise<string>) => async (site: Site) => {
    const postgres = await startPostgres()
    try {
      return await scenario(site, await postgres.createDatabase(), postgres)
    } finally {
      await postgres.stop()
    }
  }

const PAYMENTS_EACH = 25
const PAYMENTS = tenants.length * PAYMENTS_EACH

const beginPayments = async (site: Site, server: Served): Promise<void> => {
  for (const tenant of tenants) await startAll(server, tenant, PAYMENTS_EACH, "steps:pay")
  await until("every payment is under way", () => site.payments() === PAYMENTS)
}

const paidOnce = async (site: Site, server: Served): Promise<string> => {
  for (const tenant of tenants) deepEqual(await statusesOf(server, tenant, PAYMENTS_EACH), { succeeded: PAYMENTS_EACH })
  equal(site.payments(), PAYMENTS)
  await stopsCleanly(server)
  return `${PAYMENTS} succeeded, each paid once`
}

const outage = onPostgres(async (site, db, postgres) => {
  const server = await site.serve({ db })
  await beginPayments(site, server)
  await postgres.restart({ whileDown: () => sleep(10_000, site.go()) })
  return paidOnce(site, server)
})

const skew = onPostgres(async (site, db) => {
  const server = await site.serve({ db })
  await beginPayments(site, server)
  await rejects(site.serve({ db, env: { CLOCK_AHEAD_MILLIS: "6000000" } }))
  match(site.log(), /clock/)
  site.go()
  return `the second server refused to start; ${await paidOnce(site, server)}`
})

const blackHole = (writesReturn: boolean) =>
  onPostgres(async (site, db, { port }) => {
    let isHole = false
    const proxy = createServer({ allowHalfOpen: true }, (client) => {
      const upstream = connect(port, "127.0.0.1")
      client.on("data", (bytes) => isHole || upstream.write(bytes)).on("error", () => {})
      upstream.on("data", (bytes) => isHole || client.write(bytes)).on("error", () => {})
    }).listen(0, "127.0.0.1")
    await once(proxy, "listening")
    const server = await site.serve({ db: db.replace(`:${port}/`, `:${(proxy.address() as AddressInfo).port}/`) })
    await beginPayments(site, server)
    isHole = true
    if (writesReturn) site.go()
    const late = Promise.allSettled([server.start("acme", "late", "steps:"), server.get("acme", "/runs/r0")])
    await sleep(3_000)
    const began = performance.now()
    const code = await server.stop()
    const seconds = (performance.now() - began) / 1_000
    await late
    ok(seconds <= DOCUMENTED_STOP_SECONDS, `It took ${seconds} seconds`)
    return `exit ${code}, ${seconds.toFixed(1)} s after SIGTERM`
  })

const largeResults = (runs: number, bytes: number, limits: object) =>
  onPostgres(async (site, db) => {
    const server = await site.serve({ db, limits, env: { RESULT_BYTES: String(bytes) } })
    await startAll(server, "acme", runs, "steps:export")
    const outcomes: Array<string> = []
    for (const runId of ids(runs)) {
      const { status, outcome } = await server.settled("acme", runId)
      outcomes.push(outcome.error?.message ?? status)
    }
    await stopsCleanly(server)
    return JSON.stringify(tally(outcomes))
  })

const backlog = async (site: Site): Promise<string> => {
  const server = await site.serve({ flags: ["--max-requests-per-minute=1000000", "--max-queued-per-tenant=20000"] })
  const waiting = ids(20_000)
  const lane = async () => {
    for (let runId = waiting.pop(); runId; runId = waiting.pop()) await server.start("acme", runId, "steps:lose")
  }
  await Promise.all(ids(16).map(lane))
  equal((await server.settled("acme", "r0")).status, "waiting_for_approval")
  await stopsCleanly(server)
  const next = await site.serve()
  let longest = 0
  for (const runId of ids(30)) {
    await sleep(500)
    const began = performance.now()
    await next.start("acme", `new-${runId}`, "steps:")
    longest = Math.max(longest, performance.now() - began)
  }
  await stopsCleanly(next)
  return `after a restart, the slowest of 30 starts took ${Math.round(longest)} ms`
}

const piece = "x".repeat(160_000)
const oneByOne = everyShape.map((shape) => [shape])
const together = (count: number) => everyShape.map((shape) => Array(count).fill(shape))

const scenarios: Record<string, (site: Site) => Promise<string>> = {
  endless: (site) => endlessStreams(site, piece, oneByOne),
  "endless-10": (site) => endlessStreams(site, piece, together(10)),
  "endless-32-two-byte": (site) => endlessStreams(site, "語".repeat(16_000), together(32)),
  "endless-raised-limit": (site) => endlessStreams(site, piece, oneByOne, { maxEventBytes: 320 * 2 ** 20 }),
  "crashing-tools": (site) => crashingTools(site, 10),
  "crashing-reconcile": (site) => crashingReconcile(site, 10),
  streams: (site) => idleStreams(site, 5, 4, 600),
  "long-journal": (site) => idleStreams(site, 50, 1, 100),
  bodies: wideBodies,
  backlog,
  outage,
  skew,
  "result-100": largeResults(1, 100_000_000, { maxToolResultBytes: 160_000_000 }),
  "result-100-default": largeResults(1, 100_000_000, {}),
  "results-10": largeResults(10, 10_000_000, { maxToolResultBytes: 16_000_000 }),
  "black-hole": blackHole(true),
  "black-hole-writing": blackHole(false)
}

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(scenarios)
for (const name of names)
  ok(name in scenarios, `There is no ${name}. Choose from: ${Object.keys(scenarios).join(", ")}`)

const installed = await install()
let failures = 0
for (const name of names) {
  const site = openSite(installed)
  const began = performance.now()
  const result = await scenarios[name](site).catch((error) => {
    failures++
    return `FAILED: ${error.message}\n${site.log().slice(-1_000)}`
  })
  site.close()
  console.log(
    `${name} (${Math.round((performance.now() - began) / 1_000)} s, peak ${site.peakMegabytes()} MB): ${result}`
  )
}
uninstall(installed)
process.exit(failures > 0 ? 1 : 0)
