// npm run bench -- [workload…] [--only name] [--no-peers] [--rounds n] [--warm-ups n] [--profile folder] [--against dist] [--write]
import { pathToFileURL } from "node:url"
import { parseArgs } from "node:util"
import { measure, measureImport } from "./measure.js"
import { startServer } from "./processes.js"
import { lineFor, writeDocs } from "./report.js"
import { contestants, DEFAULT, SDK, scaling, workloads } from "./workloads.js"

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    only: { type: "string", multiple: true },
    "no-peers": { type: "boolean" },
    rounds: { type: "string" },
    "warm-ups": { type: "string" },
    profile: { type: "string" },
    against: { type: "string" },
    write: { type: "boolean" }
  }
})

// Another build of this library, whose rounds are interleaved with ours.
const others = (values.against ? [SDK, DEFAULT] : []).map((name) => {
  const other = name.replace("ours", "other")
  contestants[other] = { ...contestants[name], dist: `${pathToFileURL(values.against)}/` }
  return other
})

const chosen = positionals.length > 0 ? positionals : Object.keys(workloads)
const unknown = [
  ...chosen.filter((id) => !(id in workloads)),
  ...(values.only ?? []).filter((name) => !(name in contestants))
]
if (unknown.length > 0) throw new Error(`There is no workload or contestant named ${unknown.join(", ")}`)
if (values.write && (positionals.length > 0 || values.only || values["no-peers"] || values.against))
  throw new Error("--write replaces every figure in the docs, so it needs all workloads and contestants")

const asAsked = (workload) => ({
  ...workload,
  entrants: [...workload.entrants, ...others].filter(
    (name) => (values.only?.includes(name) ?? true) && !(values["no-peers"] && contestants[name].peer)
  ),
  rounds: Number(values.rounds ?? workload.rounds),
  warmUps: Number(values["warm-ups"] ?? workload.warmUps),
  profileTo: values.profile
})

const server = await startServer()
const rows = []
for (const id of chosen) {
  const workload = asAsked(workloads[id])
  const { results, serverResults } = id === "import" ? measureImport(workload) : await measure(server, workload)
  const measured = [{ id, ...workload, results }]
  if (serverResults) measured.push({ ...workload, title: workload.serverTitle, results: serverResults })
  for (const row of measured) console.log(lineFor(row.title ?? scaling[id], row))
  rows.push(...measured)
}
server.stop()
console.log(`That took ${Math.round(process.uptime())} s`)
if (values.write) writeDocs(rows)
