import { setTimeout as sleep } from "node:timers/promises"
import { expect, it } from "vitest"
import { databases, expectBalanced, finishLanes, type Site, seeded, setUp, unfinished } from "./support.js"

const { newSite, startWorker } = setUp()

const seed = process.env.KILL_SEED ?? "1"
const kills = 200
// Two at a time, so that a process dies while another is using the same database.
const crews = ["a", "b"]

/** One process after another takes up the same four lanes of runs, and is killed. */
const killInTurn = async (site: Site, crew: string, count: number) => {
  const between = seeded(`${seed} ${crew}`)
  const lanes = [1, 2, 3, 4].map((n) => `${crew}${n}`)
  let spare = startWorker()
  for (let kill = 0; kill < count; kill++) {
    const worker = await spare
    spare = startWorker()
    // Half die exactly at a point. The others die a moment after it, which may be in the middle of a commit.
    const trap = { point: between(1, 100), action: kill % 2 === 0 ? "SIGKILL" : "report" } as const
    const { answer, trapped } = worker.begin(site, { name: "work", lanes: unfinished(site, lanes) }, { trap })
    await trapped
    await sleep(between(0, 10))
    worker.kill()
    expect(await answer).toEqual({ result: "SIGKILL" })
  }
  await finishLanes(await spare, site, lanes)
}

it.each(databases)(`on %s, ${kills} SIGKILLs (seed ${seed}) pay nothing twice and lose no run`, async (database) => {
  const site = await newSite(database)
  await Promise.all(crews.map((crew) => killInTurn(site, crew, kills / crews.length)))
  const events = await expectBalanced(site)

  // The kills must have hit the places that matter: before and after the money moved, with no result recorded.
  const settled = events.flatMap((event) => (event.kind === "effect.settled" ? [event.data] : []))
  expect(new Set(settled.map(({ tool, resolution }) => `${tool} ${resolution}`))).toEqual(
    new Set(["credit done", "credit retry", "refund done", "refund retry"])
  )
  const count = (kind: string) => events.filter((event) => event.kind === kind).length
  expect(count("run.recovered")).toBeGreaterThan(kills)
  console.info(
    `${database}: ${count("run.started")} runs, ${count("run.recovered")} recoveries, ${settled.length} uncertain writes`
  )
})
