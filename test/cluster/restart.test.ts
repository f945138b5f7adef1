import { setTimeout as sleep } from "node:timers/promises"
import { expect, it } from "vitest"
import { clustersOfFile, range, type TestCluster, until } from "./support.js"

const newCluster = clustersOfFile()

// So long that only a handover can move the work in good time, and that no stall of a busy machine looks like a death.
const failoverAfter = 600_000

/** Replaces each of three runners in the middle of a payment, under steady traffic. Gives every event's kind. */
const restartInTurn = async (cluster: TestCluster) => {
  const runners = await cluster.startThree()
  await until(async () => expect(await cluster.placed()).toBe(3))
  let started = 0
  let isOver = false
  const traffic = (async () => {
    while (!isOver && started < 1_000) await Promise.all([cluster.start(started++, 20), sleep(150)])
  })()

  for (const runner of runners) {
    const replacement = await cluster.load()
    await runner.trap({ point: "before paying", signal: "SIGTERM" })
    expect(await runner.exited).toBe(0)
    await replacement()
    await until(async () => expect(await cluster.placed()).toBe(3))
  }
  isOver = true
  await traffic

  await until(async () => expect(await cluster.count("effect_harness_runs WHERE status = 'running'")).toBe(0))
  expect(await cluster.count("effect_harness_runs WHERE status = 'succeeded'")).toBe(started)
  expect(range(started).filter((n) => cluster.ledger.refundsOf(n).length !== 1)).toEqual([])
  const kinds = (await Promise.all(range(started).map(cluster.events))).flat().map(({ kind }) => kind)
  const count = (kind: string) => kinds.filter((other) => other === kind).length
  console.info(`${started} runs, ${count("run.recovered")} handed over, ${count("tool.uncertain")} uncertain writes`)
  return count
}

it("disturbs no run when runners leave and join", async () => {
  const cluster = await newCluster({ failoverAfter, modelMillis: 300, paymentMillis: 500, drainTimeout: 120_000 })
  const count = await restartInTurn(cluster)
  expect([count("tool.uncertain"), count("run.recovered")]).toEqual([0, 0])
})

it("hands over the runs that outlast the drain, once their writes have finished", async () => {
  const harness = { limits: { writeGrace: 120_000 } }
  const cluster = await newCluster({ failoverAfter, modelMillis: 300, paymentMillis: 1_000, drainTimeout: 0, harness })
  const count = await restartInTurn(cluster)
  expect(count("tool.uncertain")).toBe(0)
  expect(count("run.recovered")).toBeGreaterThan(0)
})
