// Does `store copy` move 100,000 runs from SQLite to PostgreSQL in flat memory, across a kill? Run with `npm run bench:copy`.
import { deepStrictEqual, ok, strictEqual } from "node:assert"
import { spawn } from "node:child_process"
import { once } from "node:events"
import { mkdtempSync, readFileSync, rmSync } from "node:fs"
import { loadavg, tmpdir } from "node:os"
import { join } from "node:path"
import { createInterface } from "node:readline"
import { text } from "node:stream/consumers"
import { Array as Arrays, Effect, Layer, Redacted } from "effect"
import { Audit, Harness, Policy, type Provider, RunStore } from "effect-harness"
import { PostgresStore } from "effect-harness/postgres"
import { SqliteStore } from "effect-harness/sqlite"
import { Chain } from "../src/harness/journal/chain.js"
import { approve, calling, makeDesk, paused, refund, request } from "../test/harness/desk.js"
import { startPostgres } from "../test/support/postgres.js"

const count = Number(process.argv[2] ?? 100_000)
const PAUSED_EVERY = 100
/** Far less than the journals take, so a copy that kept them would run out. */
const HEAP_MEGABYTES = 128

const folder = mkdtempSync(join(tmpdir(), "effect-harness-copy-"))
const filename = join(folder, "runs.db")
const desk = makeDesk()
const agent = desk.agent()
const usage = Audit.usage({ tenantId: "acme", by: "day" })

const onStore = <A, E, StoreError>(
  store: Layer.Layer<RunStore.RunStore, StoreError>,
  work: Effect.Effect<A, E, Harness.Harness | RunStore.RunStore | Provider.Provider>
) => Effect.runPromise(Effect.provide(work, [Layer.provideMerge(Harness.layer, store), calling(refund(25_000))]))

const chain = new Chain({})

/** An ended run under another id, chained anew so that it verifies. */
const cloneOf = (run: RunStore.WholeRun, runId: string): RunStore.Item => {
  const row = { ...run.row, runId }
  let last: RunStore.Entry | undefined
  const entries = run.entries.map(({ body }) => {
    last = chain.link(row, last, body.replaceAll(run.row.runId, runId))
    return last
  })
  return { ...run, _tag: "Run", entries, row: { ...row, seal: chain.seal(row, last as RunStore.Entry) } }
}

/** Running them all would take most of the time. So only those that pause are run, and the others are clones of one that paid. */
const fill = Effect.gen(function* () {
  const store = yield* RunStore.RunStore
  const paying = makeDesk().agent({ rule: () => Policy.allow })
  yield* Harness.run(paying, { ...request, runId: "ended-1", metadata: { customer: "c1" } })
  const [ended] = (yield* store.exportItems({ limit: 1 })).items
  ok(ended?._tag === "Run")
  const waiting: Array<ReturnType<typeof paused>> = []
  for (let n = PAUSED_EVERY; n <= count; n += PAUSED_EVERY) {
    const numbers = Arrays.range(Math.max(2, n - PAUSED_EVERY + 1), n - 1)
    yield* store.importItems(numbers.map((number) => cloneOf(ended, `ended-${number}`)))
    waiting.push(paused(yield* Harness.run(agent, { ...request, runId: `paused-${n}` })))
  }
  console.log(`${count} runs, of which an ended one has ${ended.entries.length} entries`)
  return { waiting, used: yield* usage }
})

/** Runs the command, and kills it at the first line of progress that `killAt` takes. */
const copy = async (url: string, killAt: (stage: string, done: number) => boolean) => {
  const bin = join(import.meta.dirname, "../src/cli/bin.ts")
  const command = [bin, "store", "copy", "--move", "--from", filename, "--json"]
  const child = spawn(process.execPath, [`--max-old-space-size=${HEAP_MEGABYTES}`, "--import=tsx", ...command], {
    env: { HOME: folder, HARNESS_COPY_TO: url },
    stdio: ["ignore", "pipe", "pipe"]
  })
  const [start, output, closed] = [performance.now(), text(child.stdout), once(child, "close")]
  for await (const line of createInterface(child.stderr)) {
    const [, resident] = /VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, "utf8")) ?? []
    console.log(
      `${((performance.now() - start) / 1000).toFixed(0)} s, ${Math.round(Number(resident) / 1024)} MB: ${line}`
    )
    const [, stage = "", done] = /^(\w+): (\d+)/.exec(line) ?? []
    if (killAt(stage, Number(done))) child.kill("SIGKILL")
  }
  await closed
  return output
}

const server = await startPostgres()
try {
  const { waiting, used } = await onStore(SqliteStore.layer({ filename }), fill)
  const url = await server.createDatabase()
  strictEqual(await copy(url, (_, done) => done >= count * 0.4), "")
  console.log("Killed. The same command again:")
  deepStrictEqual(JSON.parse(await copy(url, () => false)), { runs: count, corrupt: 0 })

  const finish = ({ runId, pendingId, resume }: (typeof waiting)[number]) =>
    Effect.zipRight(approve(pendingId, { runId }), Harness.resume(agent, resume))
  const target = PostgresStore.layer({ url: Redacted.make(url) })
  deepStrictEqual(await onStore(target, usage), used)
  const outcomes = await onStore(target, Effect.forEach(waiting, finish, { concurrency: 16 }))
  ok(outcomes.every(({ status }) => status === "succeeded"))
  strictEqual(desk.paid.length, waiting.length)
  console.log(`${count} runs verified, ${waiting.length} paused ones finished, load average ${loadavg()[0]}`)
} finally {
  rmSync(folder, { recursive: true })
  await server.stop()
}
