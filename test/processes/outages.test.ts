import { chmodSync } from "node:fs"
import { dirname } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { expect, it } from "vitest"
import { range } from "../../src/testing/storeContract/support.js"
import { openLedger } from "./ledger.js"
import { expectBalanced, finishLanes, setUp, unfinished, until } from "./support.js"

const { newSite, startWorker, server } = setUp()

it("PostgreSQL restarting under 200 runs that are writing leaves none to a person, or to recover", async () => {
  const site = await newSite("PostgreSQL")
  const { actions } = openLedger(site.ledger)
  const workers = await Promise.all([startWorker(), startWorker()])
  const answers = workers.map((worker, crew) => {
    const lanes = Object.fromEntries(range(100).map((n) => [`${crew}_${n}`, 0]))
    return worker.run(site, { name: "work", lanes }, { lease: 30_000, holds: ["credit", "refund"] })
  })
  for (const worker of workers) worker.stopWorking()

  for (const [tool, mode] of [
    ["credit", "fast"],
    ["refund", "immediate"]
  ] as const) {
    await until(() => actions.read().filter(({ name }) => name === tool).length === 200)
    // The money has moved, and every result comes back while there is no database.
    const whileDown = () => Promise.all([...workers.map((worker) => worker.release(tool)), sleep(2_000)])
    await server().restart({ mode, whileDown })
  }
  expect(await Promise.all(answers)).toEqual([{ result: "ok" }, { result: "ok" }])
  const events = await expectBalanced(site)
  const count = (kind: string) => events.filter((event) => event.kind === kind).length
  expect(["run.completed", "tool.uncertain", "run.recovered"].map(count)).toEqual([200, 0, 0])
})

it("PostgreSQL being down for longer than a lease gives StoreError, and the same processes finish every run", async () => {
  const site = await newSite("PostgreSQL")
  const { receipts } = openLedger(site.ledger)
  const crews = await Promise.all(
    ["a", "b"].map(async (crew) => ({ worker: await startWorker(), lanes: range(8).map((n) => `${crew}${n}`) }))
  )
  const lanes = crews.flatMap((crew) => crew.lanes)
  const answers = crews.map(({ worker, lanes }) =>
    worker.run(site, { name: "work", lanes: unfinished(site, lanes), retryStoreErrors: true })
  )
  // A worker ends early on any error but the ones that it retries.
  const endedEarly = Promise.race(answers).then((answer) => expect(answer).toEqual({ result: "ok" }))
  const everyLaneMeets = (type: string) => {
    const from = receipts.read().length
    const met = () => receipts.read().filter((receipt, at) => at >= from && receipt.type === type)
    return Promise.race([
      endedEarly,
      until(() => new Set(met().map(({ runId }) => runId.split("-")[0])).size === lanes.length)
    ])
  }

  for (const mode of ["immediate", "fast", "immediate", "immediate"] as const) {
    await everyLaneMeets("finished")
    await server().restart({ mode, whileDown: () => everyLaneMeets("store_error") })
  }
  await everyLaneMeets("finished")
  for (const { worker } of crews) worker.stopWorking()
  expect(await Promise.all(answers)).toEqual([{ result: "ok" }, { result: "ok" }])
  expect((await expectBalanced(site)).map(({ kind }) => kind)).toContain("run.recovered")
})

it("a SQLite file that fills at any point of a run gives StoreError, and the run finishes once there is room", async () => {
  const roomy = await startWorker()
  const kinds = new Set<string>()
  // The log grows by 12 KiB or more with each commit, so these sizes stop a run at about every one of them.
  for (const maxFileKiB of range(24).map((n) => 64 + n * 12)) {
    const site = await newSite("SQLite")
    await roomy.run(site, { name: "open" })
    const cramped = await startWorker(maxFileKiB)
    expect(await cramped.run(site, { name: "work", lanes: { a: 0 } })).toEqual({
      result: "StoreError",
      detail: expect.stringContaining("disk")
    })
    cramped.kill()
    await finishLanes(roomy, site, ["a"])
    for (const { kind } of await expectBalanced(site)) kinds.add(kind)
  }
  // Among them was the commit of a write's result, after the money had moved.
  expect(kinds).toContain("tool.uncertain")
})

it("a read-only SQLite file gives StoreError and pays nothing, and the run resumes once it is writable", async () => {
  const site = await newSite("SQLite")
  const { actions } = openLedger(site.ledger)
  const worker = await startWorker()
  await worker.run(site, { name: "run", runId: "r" })
  const { detail: checkpointId = "" } = await worker.run(site, { name: "decide", runId: "r" })
  const before = actions.read()

  chmodSync(dirname(site.location), 0o777)
  for (const file of [`${site.ledger}.actions`, `${site.ledger}.receipts`]) chmodSync(file, 0o666)
  chmodSync(site.location, 0o444)
  const resume = () => worker.run(site, { name: "resume", checkpointId }, { unprivileged: true })
  expect(await resume()).toEqual({ result: "StoreError", detail: expect.stringContaining("read-only") })
  expect(actions.read()).toEqual(before)

  chmodSync(site.location, 0o666)
  expect(await resume()).toEqual({ result: "succeeded" })
  await expectBalanced(site)
})
