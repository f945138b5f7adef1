import { execFileSync } from "node:child_process"
import { readFileSync } from "node:fs"
import { startDatabase } from "./postgres.js"
import { cleanEnv, startWorker } from "./processes.js"
import { summary } from "./summary.js"
import { contestants, DEFAULT } from "./workloads.js"

let seed = 1
const shuffled = (items) =>
  items
    .map((item) => {
      seed = (seed * 48_271) % 2_147_483_647
      return [seed, item]
    })
    .sort(([a], [b]) => a - b)
    .map(([, item]) => item)

const perUnit = ({ measure, job }, micros) =>
  micros / (job.runs * job.turns * job.steps * (1 + job.children) * (measure === "delta" ? job.deltas : 1))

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

const summaries = (samples) => Object.fromEntries(Object.entries(samples).map(([name, all]) => [name, summary(all)]))
const listsFor = (names) => Object.fromEntries(names.map((name) => [name, []]))

const measureSizes = async (server, { entrants, measure, job }, start) => {
  const samples = listsFor(entrants)
  for (const name of entrants) {
    const worker = await start(name)
    const heap = measure === "heap" ? await heapPerRun(server, worker, job) : void (await worker.ask("round"))
    const bytes = await worker.stop()
    samples[name].push(heap ?? bytes)
  }
  return { results: summaries(samples) }
}

const measureTimes = async (workload, start, databases) => {
  const { entrants, warmUps, rounds } = workload
  const [samples, serverSamples] = [listsFor(entrants), listsFor(entrants)]
  const workers = await Promise.all(entrants.map(async (name) => [name, await start(name)]))
  for (let round = -warmUps; round < rounds; round++) {
    for (const [name, worker] of shuffled(workers)) {
      if (workload.once?.includes(name) && round !== 0) continue
      const database = databases.get(name)
      const before = database?.cpuMicros()
      const { cpuMicros, wallMicros } = await worker.ask("round")
      if (round < 0) continue
      samples[name].push(perUnit(workload, workload.measure === "wall" ? wallMicros : cpuMicros))
      if (database) serverSamples[name].push(perUnit(workload, database.cpuMicros() - before))
    }
  }
  for (const [, worker] of workers) await worker.stop()
  return { results: summaries(samples), serverResults: databases.size > 0 && summaries(serverSamples) }
}

/** A summary for each entrant. Only one of them runs at a time, and on PostgreSQL each has a server of its own. */
export const measure = async (server, workload) => {
  const databases = new Map()
  const start = (name) => {
    const { module, store = module === "harness" ? workload.store : undefined, ...rest } = contestants[name]
    return startWorker(
      server,
      { module, store, url: databases.get(name)?.url, ...rest },
      workload.job,
      workload.profileTo
    )
  }
  try {
    if (workload.store === "postgres") for (const name of workload.entrants) databases.set(name, await startDatabase())
    const isSize = workload.measure === "heap" || workload.measure === "bytes"
    return await (isSize ? measureSizes(server, workload, start) : measureTimes(workload, start, databases))
  } finally {
    for (const database of databases.values()) await database.stop()
  }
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
  const modules = { floor: effectModulesOf(root), [DEFAULT]: [root.href] }
  const samples = listsFor(Object.keys(modules))
  for (let round = 0; round < rounds; round++) {
    for (const [name, specifiers] of shuffled(Object.entries(modules))) {
      const imports = specifiers.map((specifier) => `import "${specifier}";`).join("")
      const program = `${imports} const { user, system } = process.cpuUsage(); console.log(user + system)`
      const options = { env: cleanEnv, cwd: new URL(".", import.meta.url) }
      samples[name].push(Number(execFileSync(process.execPath, ["--input-type=module", "-e", program], options)))
    }
  }
  return { results: summaries(samples) }
}
