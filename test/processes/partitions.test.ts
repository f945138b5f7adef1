import { expect, it } from "vitest"
import { startRelay } from "../support/relay.js"
import { openLedger } from "./ledger.js"
import { expectBalanced, setUp, until } from "./support.js"

const { newSite, startWorker } = setUp()

it.each(["credit", "refund"])(
  "an owner that is cut off during its %s is taken over, and what it sent changes nothing when it arrives",
  async (tool) => {
    const site = await newSite("PostgreSQL")
    const { actions, receipts } = openLedger(site.ledger)
    const [relay, owner, successor] = await Promise.all([startRelay(site.location), startWorker(), startWorker()])
    const task = { name: "advance", runId: "r", settle: true } as const
    const answer = owner.run({ ...site, location: relay.url }, task, { holds: [tool] })
    await until(() => actions.read().some(({ name }) => name === tool))

    relay.cut()
    owner.release(tool)
    expect(await successor.run(site, task)).toEqual({ result: "succeeded" })
    const before = [actions.read(), receipts.read()]
    relay.heal()
    expect(await answer).toMatchObject({ result: "OwnershipLost" })
    expect([actions.read(), receipts.read()]).toEqual(before)
    expect((await expectBalanced(site)).filter(({ kind }) => kind === "tool.uncertain")).toHaveLength(1)
  }
)

it.each([
  ["never arrives", undefined],
  ["arrives, and its answer does not", 0]
])("an owner whose write's result %s records it once, and needs nobody", async (_, lose) => {
  const site = await newSite("PostgreSQL")
  const [relay, owner] = await Promise.all([startRelay(site.location), startWorker()])
  const struck = relay.arm({ at: "tool.completed", silences: "connection", ...(lose === 0 && { lose }) })
  const options = { lease: 600_000, timeout: 3_000 }
  const task = { name: "advance", runId: "r", settle: false } as const
  const [answer] = await Promise.all([owner.run({ ...site, location: relay.url }, task, options), struck])
  expect(answer).toEqual({ result: "succeeded" })
  const kinds = (await expectBalanced(site)).map(({ kind }) => kind)
  expect(kinds.filter((kind) => kind === "tool.uncertain" || kind === "run.recovered")).toEqual([])
})
