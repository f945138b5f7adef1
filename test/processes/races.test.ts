import { expect, it } from "vitest"
import { range } from "../../src/testing/storeContract/support.js"
import { databases, expectBalanced, setUp, type Worker } from "./support.js"
import type { Task } from "./worker.js"

const { newSite, startWorker } = setUp()

const rounds = 6

it.each(databases)(
  "on %s, of 16 processes that race to start a run or resume its approval, one does",
  async (database) => {
    const site = await newSite(database)
    const workers = await Promise.all(range(16).map(() => startWorker()))

    // They also race to create the tables.
    const opened = await Promise.all(workers.map((worker) => worker.run(site, { name: "open" })))
    expect(opened).toEqual(workers.map(() => ({ result: "ok" })))

    /** In step, each process reads the run and is held before its first append until all have. */
    const race = async (task: Task, isInStep: boolean, status: string) => {
      const trap = isInStep ? ({ point: 1, action: "SIGSTOP" } as const) : undefined
      const racers = workers.map((worker) => worker.begin(site, task, { trap }))
      if (isInStep) for (const { trapped } of racers) expect(await trapped).toMatch(/^before append/)
      const answers = await Promise.all(racers.map(({ thaw }) => thaw()))
      expect(answers.filter(({ result }) => result !== "RunBusy" && result !== status)).toEqual([])
      expect(answers).toContainEqual({ result: status })
    }

    for (const round of range(rounds)) {
      const runId = `r${round}`
      await race({ name: "run", runId }, round % 2 === 0, "waiting_for_approval")
      const { detail: checkpointId = "" } = await (workers[round] as Worker).run(site, { name: "decide", runId })
      await race({ name: "resume", checkpointId }, round % 2 === 0, "succeeded")
    }

    const events = await expectBalanced(site)
    expect(events.filter(({ kind }) => kind === "run.resumed")).toHaveLength(rounds)
    expect(events.filter(({ kind }) => kind === "model.started")).toHaveLength(rounds * 4)
  }
)
