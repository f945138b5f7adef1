import { expect, it } from "vitest"
import { clustersOfFile, type TestCluster, until } from "./support.js"

const newCluster = clustersOfFile()

const RUNS = 50

const readCounters = async ({ query }: TestCluster) => {
  const [counters] = await query<Record<string, string>>(`SELECT
    (SELECT count(DISTINCT xmin::text) FROM effect_harness_entries) "journal commits",
    pg_snapshot_xmax(pg_current_snapshot())::text "all commits",
    (SELECT count(*) FROM effect_harness_entries) events,
    (SELECT coalesce(sum(octet_length(body)), 0) FROM effect_harness_entries) "event bytes",
    pg_total_relation_size('effect_harness_entries') + pg_total_relation_size('effect_harness_runs') "disk bytes",
    pg_current_wal_insert_lsn() - '0/0' "WAL bytes"`)
  return counters ?? {}
}

it("costs a few commits and kilobytes for each step", async () => {
  // With no heartbeat or lease renewal in the time, and one run after another so that they share no commit.
  const cluster = await newCluster({ failoverAfter: 3_600_000 })
  await cluster.startThree()
  await until(async () => expect(await cluster.placed()).toBe(3))
  let next = 0

  const reaches = async (n: number, status: string) => {
    while ((await cluster.count(`effect_harness_runs WHERE run_id = 'run-${n}' AND status = '${status}'`)) === 0);
  }
  const costOf = async (name: string, task: (n: number) => string, { approved = false } = {}) => {
    const before = await readCounters(cluster)
    for (const last = next + RUNS; next < last; next++) {
      await cluster.call(next, "sam", (client, runId) => client.start({ agent: "support", runId, task: task(next) }))
      if (approved) {
        await reaches(next, "waiting_for_approval")
        const pendingId = (await cluster.inspect(next)).pending[0]?.id ?? ""
        await cluster.call(next, "kim", (client, runId) => client.decide({ runId, pendingId, verdict: "approve" }))
      }
      await reaches(next, "succeeded")
    }
    const after = Object.entries(await readCounters(cluster))
    const cost = Object.fromEntries(after.map(([key, value]) => [key, (Number(value) - Number(before[key])) / RUNS]))
    console.info(name, JSON.stringify(cost))
    return (counter: string) => cost[counter] ?? Number.NaN
  }

  const oneStep = await costOf("One step", () => "Hello")
  const twoSteps = await costOf("Two steps and a read", (n) => `Where is order ${n}?`)
  const approved = await costOf("Three steps and an approved write", (n) => `Refund $180 on order ${n}`, {
    approved: true
  })
  const perStep = (counter: string) => twoSteps(counter) - oneStep(counter)
  expect(perStep("journal commits")).toBeLessThanOrEqual(3)
  expect(perStep("event bytes")).toBeLessThan(2_000)
  expect(approved("journal commits")).toBeLessThanOrEqual(13)
  expect(approved("all commits")).toBeLessThan(30)
})
