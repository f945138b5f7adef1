import { setTimeout as sleep } from "node:timers/promises"
import { Chunk, Effect, Stream } from "effect"
import { expect, it } from "vitest"
import { clustersOfFile, range, until } from "./support.js"

const newCluster = clustersOfFile()

it("starts three runners together on an empty database, and any of them serves any run", async () => {
  const cluster = await newCluster()
  const [first, second, third] = await cluster.startThree()
  await until(async () => expect(await cluster.placed()).toBe(3))

  for (const n of range(6)) {
    const task = `Refund $180 on order ${n}`
    await cluster.call(n, "sam", (client, runId) => client.start({ agent: "support", runId, task }), first)
    const followed = cluster.call(n, "sam", (client, runId) => Stream.runCollect(client.events({ runId })), third)
    await until(async () => expect((await cluster.inspect(n)).status).toBe("waiting_for_approval"))
    const pendingId = (await cluster.inspect(n)).pending[0]?.id ?? ""
    const approves = n % 2 === 0
    await cluster.call(
      n,
      "kim",
      (client, runId) =>
        approves ? client.decide({ runId, pendingId, verdict: "approve" }) : Effect.asVoid(client.cancel({ runId })),
      second
    )
    expect(Chunk.unsafeLast(await followed).kind).toBe(approves ? "run.completed" : "run.cancelled")
    expect(cluster.ledger.refundsOf(n)).toHaveLength(approves ? 1 : 0)
  }
})

it("takes a killed runner's runs over, with the default settings", async () => {
  const cluster = await newCluster({ modelMillis: 100_000 })
  const runners = await cluster.startThree()
  await until(async () => expect(await cluster.placed()).toBe(3))

  // Killing all three in turn includes the one that sweeps, which is the slowest case.
  for (const [round, victim] of runners.entries()) {
    const replacement = await cluster.load()
    // New runs each time, since those that lose a second owner in the same step are taken up one at a time.
    const runs = range(30).map((n) => 30 * round + n)
    await Promise.all(runs.map((n) => cluster.start(n, 20)))
    const killedAt = Date.now()
    victim.signal("SIGKILL")
    await victim.exited
    const leases = await cluster.query<{ end: number }>("SELECT max(due_at) AS end FROM effect_harness_runs")
    const lapsed = (leases[0]?.end ?? Infinity) + 1
    expect(lapsed - Date.now()).toBeLessThan(6_100)
    await until(async () => expect(await cluster.count(`effect_harness_runs WHERE due_at < ${lapsed}`)).toBe(0))

    const delays = (await Promise.all(runs.map(cluster.events))).flatMap((events) => {
      const recovery = events.find(
        ({ kind, occurredAt }) => kind === "run.recovered" && Date.parse(occurredAt) > killedAt
      )
      return recovery ? [Date.parse(recovery.occurredAt) - killedAt] : []
    })
    expect(delays.length).toBeGreaterThan(0)
    console.info(`${delays.length} runs went on ${Math.min(...delays)} to ${Math.max(...delays)} ms after SIGKILL`)
    await Promise.all(runs.map((n) => cluster.call(n, "sam", (client, runId) => client.cancel({ runId }))))
    await until(async () => expect(await cluster.count("effect_harness_runs WHERE status = 'running'")).toBe(0))
    await replacement()
  }
})

it("fails a run that always hits a defect, even one that takes its runner down", async () => {
  const cluster = await newCluster({ failoverAfter: 3_000, harness: { limits: { maxRecoveries: 1 } } })
  const runners = await cluster.startThree()
  await until(async () => expect(await cluster.placed()).toBe(3))
  let crashes = 0
  for (const { exited } of runners) void exited.then(() => crashes++)
  const errorOf = (n: number) =>
    until(async () => {
      const { outcome } = await cluster.inspect(n)
      if (outcome?.status !== "failed") throw new Error("The run has not failed")
      return outcome.error
    })

  await cluster.start(0, 20, "throwing")
  expect((await errorOf(0)).message).toContain("a bug in the provider")

  await cluster.start(1, 20, "crashing")
  expect(await errorOf(1)).toMatchObject({ _tag: "LimitExceeded", limit: "maxRecoveries" })

  await cluster.start(2, 20)
  await until(async () => expect((await cluster.inspect(2)).status).toBe("succeeded"))
  await sleep(1_000)
  expect(crashes).toBe(2)
  expect(await cluster.count("effect_harness_runs WHERE due_at IS NOT NULL")).toBe(0)
})
