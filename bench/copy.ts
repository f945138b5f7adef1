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
import { Audit, Harness, Policy, type RunStore } from "effect-harness"
import { PostgresStore } from "effect-harness/postgres"
import { SqliteStore } from "effect-harness/sqlite"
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
  work: Effect.Effect<A, E, Harness.Harness | Layer.Layer.Success<ReturnType<typeof calling>>>
) => Effect.runPromise(Effect.provide(work, [Layer.provide(Harness.layer, store), calling(refund(25_000))]))

/** Most runs are refused their refund and end. The others wait for an approval. */
const fill = Effect.gen(function* () {
  const denying = desk.agent({ rule: () => Policy.deny("not today") })
  const waiting: Array<ReturnType<typeof paused>> = []
  const start = (n: number) =>
    Effect.map(
      Harness.run(n % PAUSED_EVERY === 0 ? agent : denying, {
        ...request,
        runId: `r${n}`,
        metadata: { customer: `c${n % 997}` }
      }),
      (outcome) => outcome.status === "succeeded" || waiting.push(paused(outcome))
    )
  yield* Effect.forEach(Arrays.range(1, count), start, { concurrency: 200, discard: true })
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
