import { defaultJob } from "./job.js"

export const SDK = "ours, SDK"
export const DEFAULT = "ours, layerConfig"

/** A peer with a `store` uses it in every workload. */
export const contestants = {
  floor: { module: "floor" },
  [SDK]: { module: "harness", ownClient: true },
  [DEFAULT]: { module: "harness" },
  ai: { module: "ai", peer: true },
  "@openai/agents": { module: "agents", peer: true },
  LangGraph: { module: "langgraph", peer: true, store: "sqlite" },
  DBOS: { module: "dbos", peer: true, store: "postgres" }
}

const ours = [SDK, DEFAULT]
const withoutPeers = ["floor", ...ours]

/**
 * `measure` is "step" or "delta" for CPU, "wall" for time per step, "heap", "bytes" or "import". Figures are ratios to
 * `base`. `store` is ours. `once` names entrants that get no warm-up and one round, since a round takes them so long.
 */
const workload = (title, measure, job, more = {}) => ({
  title,
  measure,
  job: { ...defaultJob, ...job },
  entrants: [...withoutPeers, "ai", "@openai/agents", "LangGraph"],
  base: "floor",
  warmUps: 3,
  rounds: 5,
  ...more
})

const target = (sdk, byDefault = sdk) => ({ targets: { [SDK]: sdk, [DEFAULT]: byDefault } })
const onSqlite = { store: "sqlite", entrants: [...withoutPeers, "LangGraph"] }
const alone = { entrants: withoutPeers }
const aloneOnSqlite = { store: "sqlite", ...alone }
const size = (measure, job, more = alone) => workload(undefined, measure, job, more)

/** Those with a title make the first table. */
export const workloads = {
  loop: workload("CPU per step, 10-step loop", "step", { runs: 40 }, { warmUps: 8, rounds: 7, ...target(1.4, 0.9) }),
  durable: workload(
    "The same on SQLite, 50 runs at a time",
    "step",
    { runs: 100, concurrency: 50 },
    { ...onSqlite, warmUps: 4, ...target(2, 1.1) }
  ),
  postgres: workload(
    "The same on PostgreSQL, one run at a time",
    "step",
    { runs: 40 },
    {
      serverTitle: "The PostgreSQL server's CPU for that",
      store: "postgres",
      entrants: [...ours, "DBOS"],
      base: "DBOS",
      warmUps: 6,
      ...target(0.9)
    }
  ),
  cold: workload("CPU per step, first 400 steps of a process", "step", { runs: 40 }, { warmUps: 0, rounds: 1 }),
  burst: workload("CPU per delta, burst of 20,000", "delta", { steps: 1, deltas: 20_000 }, target(0.5)),
  paced: workload("CPU per delta, 2 ms apart", "delta", { steps: 1, deltas: 500, gapMillis: 2 }, target(1.2)),
  long: workload(
    "CPU per step, 500-step run",
    "step",
    { steps: 500 },
    { warmUps: 4, once: ["LangGraph", "@openai/agents"], ...target(1.4) }
  ),
  session: workload(
    "CPU per step, session of 50 turns on SQLite",
    "step",
    { steps: 2, turns: 50, runs: 4 },
    { ...aloneOnSqlite, warmUps: 6, ...target(2.5) }
  ),
  heap: workload(
    "Heap per live run, 1,000 in flight",
    "heap",
    { steps: 3, runs: 1_000, concurrency: 1_000, crowd: 1_000 },
    target(2, 1.5)
  ),
  bytes: workload(
    "Bytes stored after 500 steps",
    "bytes",
    { steps: 500 },
    { store: "sqlite", entrants: [...ours, "LangGraph"], ...target(800_000) }
  ),
  wall: workload("Wall time per step on SQLite, one run at a time", "wall", { runs: 20 }, onSqlite),
  import: workload("CPU to import the root entry", "import", {}, { rounds: 21, ...target(1.15) }),

  "steps-1x": size("step", { steps: 50, runs: 10 }),
  "deltas-1x": size("delta", { steps: 1, deltas: 5_000, runs: 10 }),
  "deltas-10x": size("delta", { steps: 1, deltas: 50_000 }),
  "tools-1x": size("step", { tools: 10, runs: 40 }),
  "tools-10x": size("step", { tools: 100, runs: 40 }),
  "turns-1x": size("step", { steps: 2, turns: 5, runs: 40 }, { ...aloneOnSqlite, warmUps: 6 }),
  "children-1x": size("step", { steps: 2, children: 10, runs: 20 }, aloneOnSqlite),
  "children-10x": size("step", { steps: 2, children: 100, runs: 2 }, aloneOnSqlite),
  "concurrency-1x": size("step", { steps: 4, runs: 200, concurrency: 20 }, aloneOnSqlite),
  "concurrency-10x": size("step", { steps: 4, runs: 200, concurrency: 200 }, aloneOnSqlite),
  "bytes-1x": size("bytes", { steps: 50 }, { store: "sqlite", entrants: ours })
}

/** The second table: each dimension at one size and at ten times that. The floor shows what the job itself needs. */
export const scaling = {
  "steps-1x": "50 steps",
  long: "500 steps",
  "deltas-1x": "5,000 deltas",
  "deltas-10x": "50,000 deltas",
  "tools-1x": "10 tools",
  "tools-10x": "100 tools",
  "turns-1x": "5 turns",
  session: "50 turns",
  "children-1x": "10 children",
  "children-10x": "100 children",
  "concurrency-1x": "20 runs at a time",
  "concurrency-10x": "200 runs at a time",
  "bytes-1x": "Bytes after 50 steps",
  bytes: "Bytes after 500 steps"
}
