import { once } from "node:events"
import { Chunk, Effect, Layer, Random, Stream } from "effect"
import { Harness, RunStore } from "effect-harness"
import { PostgresStore } from "effect-harness/postgres"
import { SqliteStore } from "effect-harness/sqlite"
import { afterAll, beforeAll, expect, vi } from "vitest"
import { processesOf } from "../store/processes.js"
import { temporaryFiles } from "../store/support.js"
import { type PostgresServer, startPostgres } from "../support/postgres.js"
import { openLedger } from "./ledger.js"
import { harnessWith, tenantId } from "./refunds.js"
import type { Answer, Job, Message, Task } from "./worker.js"

export const databases = ["SQLite", "PostgreSQL"] as const

export const until = (condition: () => boolean) => vi.waitUntil(condition, { timeout: 120_000, interval: 100 })

/** Gives whole numbers from `low` to `high`, the same ones for the same seed. */
export const seeded = (seed: string) => {
  const random = Random.make(seed)
  return (low: number, high: number) => Effect.runSync(random.nextIntBetween(low, high + 1))
}

/** A store and its outside ledger. */
export type Site = Pick<Job, "location" | "ledger">

/** Sets up, for one test file, a PostgreSQL server, a folder and the bundled worker. */
export const setUp = () => {
  const newFile = temporaryFiles()
  const spawn = processesOf(new URL("worker.ts", import.meta.url))
  let server: PostgresServer
  beforeAll(async () => {
    server = await startPostgres()
  })
  afterAll(() => server?.stop())

  const newSite = async (database: (typeof databases)[number]): Promise<Site> => ({
    location: database === "SQLite" ? newFile() : await server.createDatabase(),
    ledger: newFile()
  })

  const startWorker = async (maxFileKiB?: number) => {
    const child = spawn(maxFileKiB)
    // Unlike "exit", this comes after the last message.
    const ended = once(child, "close").then(([code, signal]): Answer => ({ result: signal ?? `exit code ${code}` }))
    const next = <A extends Message>(matches: (message: Message) => message is A) =>
      new Promise<A>((resolve) => {
        const listen = (message: Message) => {
          if (!matches(message)) return
          child.off("message", listen)
          resolve(message)
        }
        child.on("message", listen)
      })
    const isAnswer = (message: Message) => message !== "ready" && "result" in message
    const isTrapped = (message: Message) => message !== "ready" && "trapped" in message
    expect(await Promise.race([next((message) => message === "ready"), ended])).toBe("ready")

    /** `trapped` gives the name of the trap's point, or nothing if the job ended before it. */
    const begin = (site: Site, task: Task, options: Omit<Job, keyof Site | "task"> = {}) => {
      child.removeAllListeners("message")
      const answer = Promise.race([next(isAnswer), ended])
      const trapped = Promise.race([next(isTrapped).then(({ trapped }) => trapped), answer.then(() => undefined)])
      child.send({ ...site, task, ...options } satisfies Job)
      // The signal is repeated, since the first may arrive before the process has stopped itself.
      const thaw = () => {
        child.kill("SIGCONT")
        const timer = setInterval(() => child.kill("SIGCONT"), 20)
        return answer.finally(() => clearInterval(timer))
      }
      return { answer, trapped, thaw }
    }

    return {
      pid: child.pid,
      begin,
      run: (...job: Parameters<typeof begin>) => begin(...job).answer,
      stopWorking: () => child.send("stop"),
      release: (tool: string) => child.send({ release: tool }),
      kill: () => child.kill("SIGKILL")
    }
  }

  return { newSite, startWorker, server: () => server }
}

export type Worker = Awaited<ReturnType<ReturnType<typeof setUp>["startWorker"]>>

/** For each lane, its first run that no process has seen finish. */
export const unfinished = (site: Site, lanes: ReadonlyArray<string>) => {
  const finished = openLedger(site.ledger)
    .receipts.read()
    .filter(({ type }) => type === "finished")
  return Object.fromEntries(
    lanes.map((lane) => [lane, finished.filter((it) => it.runId.startsWith(`${lane}-`)).length])
  )
}

/** Finishes the run that each lane had reached. */
export const finishLanes = async (worker: Worker, site: Site, lanes: ReadonlyArray<string>) => {
  for (const [lane, n] of Object.entries(unfinished(site, lanes))) {
    expect(await worker.run(site, { name: "advance", runId: `${lane}-${n}`, settle: true })).toEqual({
      result: "succeeded"
    })
  }
}

const readRuns = ({ location }: Site) =>
  Effect.gen(function* () {
    const store = yield* RunStore.RunStore
    const rows = yield* store.list({ tenantId, limit: 100_000 })
    return yield* Effect.forEach(rows, (row) =>
      Effect.all({
        row: Effect.succeed(row),
        entries: Effect.map(store.load(row), (run) => run?.entries ?? []),
        events: Effect.map(Stream.runCollect(Harness.events({ tenantId, runId: row.runId })), Chunk.toArray)
      })
    )
  }).pipe(
    Effect.provide(
      Layer.provideMerge(
        harnessWith(),
        location.startsWith("postgres://")
          ? PostgresStore.layer({ url: location })
          : SqliteStore.layer({ filename: location })
      )
    ),
    Effect.runPromise
  )

/** Holds the store against the ledger: never twice, never lost. Gives every event, from verified journals. */
export const expectBalanced = async (site: Site) => {
  const runs = await readRuns(site)
  const ledger = openLedger(site.ledger)
  const [actions, receipts] = [ledger.actions.read(), ledger.receipts.read()]
  expect(runs.length).toBeGreaterThan(0)
  expect(new Set([...actions, ...receipts].map(({ runId }) => runId))).toEqual(
    new Set(runs.map(({ row }) => row.runId))
  )

  for (const { row, entries, events } of runs) {
    const about = `run ${row.runId}`
    const done = (name: string) => actions.filter((action) => action.runId === row.runId && action.name === name)
    const count = (kind: string, data: object) =>
      events.filter(
        (event) => event.kind === kind && Object.entries(data).every(([k, v]) => Reflect.get(event.data, k) === v)
      ).length

    expect([row.status, events.at(-1)?.kind], about).toEqual(["succeeded", "run.completed"])
    expect([done("credit").length, done("refund").length, done("voucher").length], about).toEqual([1, 1, 0])
    expect(new Set(done("notify").map(({ key }) => key)).size, about).toBe(1)
    expect(done("model").length, about).toBeLessThanOrEqual(count("model.started", {}))
    for (const tool of ["credit", "refund"]) {
      expect(count("tool.started", { tool }), about).toBe(1 + count("effect.settled", { tool, resolution: "retry" }))
    }
    for (const receipt of receipts) {
      if (receipt.runId !== row.runId || receipt.type !== "appended") continue
      expect(entries[receipt.sequence]?.hash, `${about}, entry ${receipt.sequence}`).toBe(receipt.hash)
    }
  }
  return runs.flatMap(({ events }) => events)
}
