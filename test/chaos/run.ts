// Explores CHAOS_SCHEDULES schedules from CHAOS_SEED on CHAOS_THREADS threads, by default one for each core.
import { once } from "node:events"
import { mkdtempSync, rmSync } from "node:fs"
import { availableParallelism, tmpdir } from "node:os"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import { Worker } from "node:worker_threads"
import { Config, Effect } from "effect"
import { buildSync } from "esbuild"
import type { Exploration, explore } from "../simulation/simulate.js"

const FULL_RUN = 10_000

const rareKinds = [
  "run.recovered",
  "run.cancelled",
  "run.limited",
  "tool.inherited",
  "cancel.requested",
  "approval.voided",
  "effect.settled",
  "model.deferred",
  "approval.voted",
  "approval.edited",
  "wait.reopened",
  "wait.expired",
  "child.ended",
  "agent.changed",
  "message.delivered",
  "guard.decided",
  "history.compacted"
]

const setting = <Default>(name: string, byDefault: Default): number | Default =>
  Config.integer(name).pipe(
    Config.validate({ message: "Expected a number above 0", validation: (value) => value > 0 }),
    Config.withDefault(byDefault),
    Effect.runSync
  )

const schedules = setting("CHAOS_SCHEDULES", FULL_RUN)
const firstSeed = setting("CHAOS_SEED", 1)
const lightSeeds = setting("CHAOS_LIGHT_SEEDS", undefined)
const threads = setting("CHAOS_THREADS", availableParallelism())

// One file runs much faster than the same modules under a test runner.
const folder = mkdtempSync(join(tmpdir(), "chaos-"))
process.on("exit", () => rmSync(folder, { recursive: true }))
const outfile = join(folder, "worker.mjs")
buildSync({
  entryPoints: [fileURLToPath(new URL("worker.ts", import.meta.url))],
  outfile,
  bundle: true,
  platform: "node",
  format: "esm",
  banner: { js: 'const require = (await import("node:module")).createRequire(import.meta.url)' }
})

const results: Array<Awaited<ReturnType<typeof explore>>> = await Promise.all(
  Array.from({ length: threads }, async (_, part) => {
    const workerData: Exploration = { firstSeed, schedules, lightSeeds, share: [part, threads] }
    const resourceLimits = { maxYoungGenerationSizeMb: 192 }
    const [result] = await once(new Worker(outfile, { workerData, resourceLimits, execArgv: [] }), "message")
    return result
  })
)

const failures = new Set(results.flatMap((result) => result.failures))
const { user, system } = process.cpuUsage()
for (const failure of failures) console.log(failure)
const verdict =
  failures.size > 0
    ? "Stopped at a failure"
    : `${schedules} schedules of seeds ${firstSeed} to ${results[0]?.lastSeed} passed`
console.log(`${verdict}, in ${Math.round(process.uptime())} s and ${Math.round((user + system) / 1e6)} s of CPU`)
// A short run has too few scenarios to meet every rare kind.
const unmet = (schedules < FULL_RUN ? ["run.recovered"] : rareKinds).filter((kind) =>
  results.every(({ eventKinds }) => !eventKinds.has(kind))
)
if (unmet.length > 0) console.log(`No schedule recorded ${unmet.join(", ")}`)
process.exitCode = failures.size + unmet.length > 0 ? 1 : 0
