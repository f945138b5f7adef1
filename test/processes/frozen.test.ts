import { expect, it } from "vitest"
import { openLedger } from "./ledger.js"
import { databases, expectBalanced, setUp } from "./support.js"
import type { Task } from "./worker.js"

const { newSite, startWorker } = setUp()

/** An action whose start was already durable cannot be called back. It is the one thing a woken owner may still do. */
const underWayAt = (point: string) => /^(after append of (model|tool)\.started|before (?!append))/.test(point)

const holdsTheRun = (point: string) =>
  !/^(before append of run\.(started|resumed)|after append of run\.(paused|completed))/.test(point)

it.each(databases)(
  "on %s, an owner frozen at any point wakes after a takeover and starts nothing new",
  async (database) => {
    const site = await newSite(database)
    const ledger = openLedger(site.ledger)
    const [owner, successor] = await Promise.all([startWorker(), startWorker()])
    const byOwner = <A extends { pid: number }>(lines: Array<A>) => lines.filter(({ pid }) => pid === owner.pid).length
    const finish = async (runId: string) =>
      expect(await successor.run(site, { name: "advance", runId, settle: true })).toEqual({ result: "succeeded" })

    const activations: Record<string, (runId: string) => Promise<Task>> = {
      start: async (runId) => ({ name: "run", runId }),
      resume: async (runId) => {
        await successor.run(site, { name: "run", runId })
        return { name: "resume", checkpointId: (await successor.run(site, { name: "decide", runId })).detail ?? "" }
      }
    }

    const frozenAt: Array<string> = []
    for (const [name, prepare] of Object.entries(activations)) {
      for (let n = 1; ; n++) {
        const runId = `${name}-${n}`
        const { trapped, thaw } = owner.begin(site, await prepare(runId), { trap: { point: n, action: "SIGSTOP" } })
        const point = await trapped
        if (point === undefined) {
          await finish(runId)
          break
        }
        frozenAt.push(point)

        // It waits out the lease. It leaves an uncertain write alone, since the frozen owner may yet make it.
        const { result } = await successor.run(site, { name: "advance", runId, settle: false })
        expect(["succeeded", "waiting_for_approval"], point).toContain(result)
        const [actions, appends] = [byOwner(ledger.actions.read()), byOwner(ledger.receipts.read())]

        const woken = await thaw()
        expect(woken.result, point).toMatch(holdsTheRun(point) ? "OwnershipLost" : /succeeded|waiting_for_approval/)
        expect(byOwner(ledger.actions.read()) - actions, point).toBeLessThanOrEqual(underWayAt(point) ? 1 : 0)
        expect(byOwner(ledger.receipts.read()), point).toBe(appends)
        await finish(runId)
      }
    }

    expect(frozenAt).toEqual(expect.arrayContaining(["before append of tool.started", "before refund", "after refund"]))
    await expectBalanced(site)
  }
)
