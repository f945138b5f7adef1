import { defaultJob } from "./job.js"

export const contestants = {
  floor: { module: "floor" },
  "ours, SDK": { module: "harness", transport: "sdk" },
  "ours, layerConfig": { module: "harness", transport: "default" },
  "ours, httpSend": { module: "harness", transport: "http" },
  ai: { module: "ai", peer: true },
  "@openai/agents": { module: "agents", peer: true },
  LangGraph: { module: "langgraph", peer: true, durable: true }
}

/**
 * `measure` is "step" or "delta" for CPU, "wall" for time per step, "heap" or "bytes". With `durable`, we are on SQLite.
 * `repeats` overrides the numbers of warm-ups and rounds. `once` names contestants that get no warm-up and one
 * round, since a round takes them minutes.
 */
const workload = (title, measure, job, more = {}) => ({ title, measure, job: { ...defaultJob, ...job }, ...more })

const few = { warmUps: 3, rounds: 5 }

export const workloads = {
  loop: workload("CPU per step, 10-step loop", "step", { runs: 40 }, { target: 1.4 }),
  durable: workload(
    "The same on SQLite, 50 runs at a time",
    "step",
    { runs: 100, concurrency: 50 },
    { target: 2, durable: true }
  ),
  cold: workload(
    "CPU per step, first 400 steps of a process",
    "step",
    { runs: 40 },
    { repeats: { warmUps: 0, rounds: 1 } }
  ),
  burst: workload(
    "CPU per delta, burst of 20,000",
    "delta",
    { steps: 1, deltas: 20_000, runs: 2 },
    { target: 0.5, repeats: few }
  ),
  paced: workload(
    "CPU per delta, 2 ms apart",
    "delta",
    { steps: 1, deltas: 1_000, gapMillis: 2 },
    { target: 1.2, repeats: few }
  ),
  long: workload(
    "CPU per step, 500-step run",
    "step",
    { steps: 500 },
    { target: 1.4, repeats: { warmUps: 6, rounds: 5 }, once: ["LangGraph", "@openai/agents"] }
  ),
  heap: workload(
    "Heap per live run, 1,000 in flight",
    "heap",
    { steps: 3, runs: 1_000, concurrency: 1_000, crowd: 1_000 },
    { target: 1.6 }
  ),
  bytes: workload("Bytes stored after 500 steps", "bytes", { steps: 500 }, { durable: true }),
  wall: workload("Wall time per step on SQLite, one run at a time", "wall", { runs: 20 }, { durable: true })
}

const tenfold = (what, measure, small, large, more = {}) => ({
  [`${what}-1x`]: workload(`${small[what].toLocaleString("en")} ${what}`, measure, small, {
    ...more,
    withoutPeers: true,
    repeats: { warmUps: 6, rounds: 5 }
  }),
  [`${what}-10x`]: workload(`${large[what].toLocaleString("en")} ${what}`, measure, large, {
    ...more,
    withoutPeers: true,
    repeats: { warmUps: 6, rounds: 5 }
  })
})

/** Each dimension at one size and at ten times that. The floor shows what the job itself needs. */
export const scaling = {
  ...tenfold("steps", "step", { steps: 50, runs: 10 }, { steps: 500 }),
  ...tenfold("deltas", "delta", { steps: 1, deltas: 5_000, runs: 10 }, { steps: 1, deltas: 50_000 }),
  ...tenfold("tools", "step", { tools: 10, runs: 40 }, { tools: 100, runs: 40 }),
  ...tenfold("turns", "step", { steps: 2, turns: 5, runs: 40 }, { steps: 2, turns: 50, runs: 4 }, { durable: true }),
  ...tenfold("concurrency", "step", { runs: 100, concurrency: 20 }, { runs: 200, concurrency: 200 }, { durable: true }),
  "bytes-1x": workload("Bytes stored after 50 steps", "bytes", { steps: 50 }, { durable: true, withoutPeers: true })
}
