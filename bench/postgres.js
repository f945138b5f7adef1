import { readdirSync, readFileSync } from "node:fs"
import { tsImport } from "tsx/esm/api"

const MICROS_PER_TICK = 10_000

/** Linux's line for a process, from its state on. Empty if the process has just ended. */
const statOf = (pid) => {
  try {
    return readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ").map(Number)
  } catch {
    return []
  }
}

/** A private server with PostgreSQL's own settings. `cpuMicros` counts all its processes, living and ended. */
export const startDatabase = async () => {
  const { startPostgres } = await tsImport("../test/support/postgres.ts", import.meta.url)
  const { createDatabase, sql, stop } = await startPostgres()
  const url = await createDatabase()
  const postmaster = Number.parseInt(await sql(url, "SELECT pg_read_file('postmaster.pid')"), 10)
  const cpuMicros = () => {
    const all = readdirSync("/proc").filter(Number).map(statOf)
    const family = [statOf(postmaster), ...all.filter(([, parent]) => parent === postmaster)]
    return MICROS_PER_TICK * family.flatMap((stat) => stat.slice(11, 15)).reduce((sum, ticks) => sum + ticks)
  }
  return { url, cpuMicros, stop }
}
