import { execFileSync } from "node:child_process"
import { readFileSync } from "node:fs"
import { cleanEnv, startWorker } from "./processes.js"
import { contestants } from "./workloads.js"

export const summary = (samples) => {
  const sorted = samples.toSorted((a, b) => a - b)
  const at = (fraction) => sorted[Math.round(fraction * (sorted.length - 1))]
  return { median: at(0.5), low: at(0.25), high: at(0.75), rounds: sorted.length }
}

let seed = 1
const shuffled = (items) =>
  items
    .map((item) => {
      seed = (seed * 48_271) % 2_147_483_647
      return [seed, item]
    })
    .sort(([a], [b]) => a - b)
    .map(([, item]) => item)

const perUnit = ({ measure, job }, { cpuMicros, wallMicros }) => {
  const steps = job.runs * job.turns * job.steps
  return (measure === "wall" ? wallMicros : cpuMicros) / (measure === "delta" ? steps * job.deltas : steps)
}

/** The heap with every run waiting on the server, less the heap of the same process, warm and idle. */
const heapPerRun = async (server, worker, { crowd }) => {
  await worker.ask("warm")
  const idle = await worker.ask("heap")
  const round = worker.ask("round")
  await Promise.race([server.crowded(), round])
  const live = await worker.ask("heap")
  server.release()
  await round
  return (live - idle) / crowd
}

/** A summary for each contestant. Only one of them runs at a time. */
export const measure = async (server, workload, names, { rounds, warmUps, profileTo }) => {
  const start = (name) => {
    const contestant = contestants[name]
    const durable = contestant.durable || (workload.durable && contestant.module === "harness")
    return startWorker(server, { ...contestant, durable }, workload.job, profileTo)
  }
  const samples = Object.fromEntries(names.map((name) => [name, []]))
  if (workload.measure === "heap" || workload.measure === "bytes") {
    for (const name of names) {
      const worker = await start(name)
      const heap =
        workload.measure === "heap" ? await heapPerRun(server, worker, workload.job) : void (await worker.ask("round"))
      const bytes = await worker.stop()
      samples[name].push(heap ?? bytes)
    }
  } else {
    const workers = await Promise.all(names.map(async (name) => [name, await start(name)]))
    for (let round = -warmUps; round < rounds; round++) {
      for (const [name, worker] of shuffled(workers)) {
        if (workload.once?.includes(name) && round !== 0) continue
        const spent = await worker.ask("round")
        if (round >= 0) samples[name].push(perUnit(workload, spent))
      }
    }
    for (const [, worker] of workers) await worker.stop()
  }
  return Object.fromEntries(names.map((name) => [name, summary(samples[name])]))
}

const effectModulesOf = (file, seen = new Set(), found = new Set()) => {
  for (const [, specifier] of readFileSync(file, "utf8").matchAll(/^(?:import|export) [^;]*?from "([^"]+)"/gm)) {
    const url = specifier.startsWith(".") ? new URL(specifier, file) : undefined
    if (specifier.startsWith("effect/")) found.add(specifier)
    if (url && !seen.has(url.href)) effectModulesOf(url, seen.add(url.href), found)
  }
  return [...found]
}

/** CPU to import the root entry in a new process. The floor imports just the Effect modules that it uses. */
export const measureImport = ({ rounds }) => {
  const root = new URL("../dist/index.js", import.meta.url)
  const modules = { floor: effectModulesOf(root), "ours, SDK": [root.href] }
  const samples = { floor: [], "ours, SDK": [] }
  for (let round = 0; round < 3 * rounds; round++) {
    for (const [name, specifiers] of shuffled(Object.entries(modules))) {
      const imports = specifiers.map((specifier) => `import "${specifier}";`).join("")
      const program = `${imports} const { user, system } = process.cpuUsage(); console.log(user + system)`
      const options = { env: cleanEnv, cwd: new URL(".", import.meta.url) }
      samples[name].push(Number(execFileSync(process.execPath, ["--input-type=module", "-e", program], options)))
    }
  }
  return { floor: summary(samples.floor), "ours, SDK": summary(samples["ours, SDK"]) }
}
