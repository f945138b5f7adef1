import { setTimeout as sleep } from "node:timers/promises"
import { expect, it } from "vitest"
import { startRelay } from "../support/relay.js"
import { clustersOfFile, range, until } from "./support.js"

const newCluster = clustersOfFile()

it("pays nothing twice when a runner is cut from the database for 20 seconds, and takes it back", async () => {
  const cluster = await newCluster({ modelMillis: 300, paymentMillis: 1_000 })
  const relay = await startRelay(cluster.url)
  const joins = await Promise.all([cluster.load(relay.url), cluster.load()])
  const [cutOff, healthy] = await Promise.all(joins.map((join) => join()))
  await until(async () => expect(await cluster.placed()).toBe(2))
  const startOn = (runner: typeof cutOff, n: number) =>
    cluster.call(
      n,
      "sam",
      (client, runId) => client.start({ agent: "support", runId, task: `Refund $20 on order ${n}` }),
      runner
    )

  const fateOf = async (n: number) => {
    const { status, pending } = await cluster.inspect(n)
    return `${pending[0]?.kind ?? status}, paid ${cluster.ledger.refundsOf(n).length}`
  }

  // The starts are spread out, so that the cut finds runs before, in and after their payments.
  const runs = range(60)
  for (const n of runs.slice(0, 40)) await Promise.all([startOn(cutOff, n), sleep(75)])
  relay.cut()
  await Promise.all([sleep(20_000), ...runs.slice(40, 50).map((n) => startOn(healthy, n))])
  await until(async () => expect(await cluster.count("effect_harness_runs WHERE status = 'running'")).toBe(0))

  // What the runner sent into the cut arrives now.
  relay.heal()
  await until(async () => expect(await cluster.placed()).toBe(2))
  await Promise.all(runs.slice(50).map((n) => startOn(cutOff, n)))

  // A run waits only where the cut fell between the record of its write's start and the payment.
  const fates = await until(async () => {
    const fates = await Promise.all(runs.map(fateOf))
    expect(fates.filter((fate) => fate !== "succeeded, paid 1" && fate !== "uncertain_effect, paid 0")).toEqual([])
    return fates
  })
  const events = (await Promise.all(runs.map(cluster.events))).flat()
  const count = (kind: string) => events.filter((event) => event.kind === kind).length
  const waiting = fates.filter((fate) => fate.startsWith("uncertain")).length
  expect(count("run.recovered")).toBeGreaterThan(0)
  expect(count("effect.settled") + waiting).toBe(count("tool.uncertain"))
  console.info(
    `${count("run.recovered")} runs taken over, ${count("tool.uncertain")} uncertain writes, ${waiting} left to a person`
  )
})
