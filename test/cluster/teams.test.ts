import { expect, it } from "vitest"
import { clustersOfFile, until } from "./support.js"

const newCluster = clustersOfFile()

it("a run that was handed off, and whose subagent pays as its runner is killed, goes on elsewhere and pays once", async () => {
  const cluster = await newCluster()
  const loaded = await Promise.all([cluster.load(), cluster.load()])
  const runners = await Promise.all(loaded.map((join) => join()))

  const task = "Refund $180 on order 0"
  await cluster.call(0, "sam", (client, runId) => client.start({ agent: "desk", provider: "delegating", runId, task }))
  await until(async () => expect((await cluster.inspect(0)).status).toBe("waiting_for_approval"))
  const { pending } = await cluster.inspect(0)
  expect(pending).toMatchObject([{ kind: "approval", child: { agent: "support" } }])

  const killed = Promise.race(
    runners.map(async (runner) => {
      await runner.trap({ point: "after paying", signal: "SIGKILL" })
      return runner.exited
    })
  )
  const pendingId = pending[0]?.id ?? ""
  await cluster.call(0, "kim", (client, runId) => client.decide({ runId, pendingId, verdict: "approve" }))
  expect(await killed).toBe("SIGKILL")

  await until(async () => expect((await cluster.inspect(0)).status).toBe("succeeded"))
  expect(cluster.ledger.refundsOf(0)).toHaveLength(1)
  const events = await cluster.events(0)
  const story = ["agent.changed", "child.started", "run.recovered", "child.ended"]
  expect(events.filter(({ kind }) => story.includes(kind))).toMatchObject([
    { kind: "agent.changed", data: { to: "billing" } },
    { kind: "child.started" },
    { kind: "run.recovered" },
    { kind: "child.ended", data: { status: "succeeded", writes: [{ runId: pending[0]?.child?.runId }] } }
  ])
  expect(await cluster.count("effect_harness_runs WHERE status = 'succeeded'")).toBe(2)
})
