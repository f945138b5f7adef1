// npm run bench -- [workload…] [--only name] [--no-peers] [--rounds n] [--warm-ups n] [--profile folder] [--against dist] [--write]
import { pathToFileURL } from "node:url"
import { parseArgs } from "node:util"
import { measure, measureImport } from "./measure.js"
import { startServer } from "./processes.js"
import { lineFor, writeDocs } from "./report.js"
import { contestants, scaling, workloads } from "./workloads.js"

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    only: { type: "string", multiple: true },
    "no-peers": { type: "boolean" },
    rounds: { type: "string", default: "9" },
    "warm-ups": { type: "string", default: "10" },
    profile: { type: "string" },
    against: { type: "string" },
    write: { type: "boolean" }
  }
})
const options = { rounds: Number(values.rounds), warmUps: Number(values["warm-ups"]), profileTo: values.profile }

// Another build of this library, whose rounds are interleaved with ours.
if (values.against) {
  const dist = `${pathToFileURL(values.against)}/`
  for (const transport of ["SDK", "httpSend"])
    contestants[`other, ${transport}`] = { ...contestants[`ours, ${transport}`], dist }
}

const all = {
  ...workloads,
  import: { title: "CPU to import the root entry", measure: "import", target: 1.15 },
  ...scaling
}
const chosen = positionals.length > 0 ? positionals : Object.keys(all)
const unknown = [
  ...chosen.filter((id) => !(id in all)),
  ...(values.only ?? []).filter((name) => !(name in contestants))
]
if (unknown.length > 0) throw new Error(`There is no workload or contestant named ${unknown.join(", ")}`)
if (values.write && (positionals.length > 0 || values.only || values["no-peers"] || values.against))
  throw new Error("--write replaces every figure in the docs, so it needs all workloads and contestants")

const entrants = (workload) =>
  (values.only ?? Object.keys(contestants)).filter((name) => {
    const { peer, durable, module } = contestants[name]
    if (peer && (values["no-peers"] || workload.withoutPeers)) return false
    if (workload.measure === "bytes") return durable || module === "harness"
    return !(peer && workload.durable) || durable
  })

const server = await startServer()
const rows = []
for (const id of chosen) {
  const workload = all[id]
  const results =
    id === "import"
      ? measureImport(options)
      : await measure(server, workload, entrants(workload), { ...options, ...workload.repeats })
  rows.push({ id, ...workload, results })
  console.log(lineFor(rows.at(-1)))
}
server.stop()
if (values.write) writeDocs(rows)
