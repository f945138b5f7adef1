import { execFile } from "node:child_process"
import { existsSync, readdirSync } from "node:fs"
import { mkdtemp, rm } from "node:fs/promises"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { promisify } from "node:util"
import { freePort } from "./freePort.js"

export interface PostgresServer {
  readonly port: number
  /** Creates an empty database and gives its URL. */
  readonly createDatabase: () => Promise<string>
  /** Runs SQL through psql and gives its rows, one a line, with `|` between columns. */
  readonly sql: (url: string, statement: string) => Promise<string>
  /** Stops the server and starts it again on the same port. `immediate` is a crash. */
  readonly restart: (options?: { mode?: "fast" | "immediate"; whileDown?: () => Promise<unknown> }) => Promise<void>
  /** Stops the server and deletes its data. */
  readonly stop: () => Promise<void>
}

const debianRoot = "/usr/lib/postgresql"

/** Debian keeps the server's programs off the PATH; elsewhere they are on it. */
const program = (name: string) => {
  const versions = existsSync(debianRoot) ? readdirSync(debianRoot).sort((a, b) => Number(b) - Number(a)) : []
  const folder = versions.map((version) => join(debianRoot, version, "bin")).find((bin) => existsSync(`${bin}/initdb`))
  return folder === undefined ? name : join(folder, name)
}

const isRoot = process.getuid?.() === 0

/** Starts a private server on a free loopback port. `settings` are added to its configuration. */
export const startPostgres = async (settings: Record<string, string | number> = {}): Promise<PostgresServer> => {
  const folder = await mkdtemp(join(tmpdir(), "effect-harness-pg-"))
  const data = join(folder, "data")
  const env = { PATH: `${process.env.PATH}:/usr/sbin:/sbin`, HOME: folder, LC_ALL: "C" }
  const exec = async (command: string, args: Array<string>) =>
    (await promisify(execFile)(command, args, { cwd: folder, env })).stdout.trim()
  // PostgreSQL refuses to run as root.
  const asOwner = (name: string, args: Array<string>) =>
    isRoot ? exec("runuser", ["-u", "postgres", "--", program(name), ...args]) : exec(program(name), args)

  const port = await freePort()
  const urlOf = (database: string) => `postgres://postgres@127.0.0.1:${port}/${database}`
  const flags = Object.entries({ port, listen_addresses: "127.0.0.1", unix_socket_directories: "''", ...settings })
    .map(([name, value]) => `-c ${name}=${value}`)
    .join(" ")
  const up = () => asOwner("pg_ctl", ["start", "-w", "-D", data, "-l", join(folder, "log"), "-o", flags])
  const down = (mode: string) => asOwner("pg_ctl", ["stop", "-w", "-D", data, "-m", mode])
  const sql = (url: string, statement: string) => exec(program("psql"), ["-XAtq", "-d", url, "-c", statement])
  const removeFolder = () => rm(folder, { recursive: true, force: true })

  try {
    if (isRoot) await exec("chown", ["postgres", folder])
    await asOwner("initdb", ["-D", data, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync"])
    await up()
  } catch (cause) {
    await removeFolder()
    throw new Error("Could not start PostgreSQL. Is it installed (on Debian: apt-get install postgresql)?", { cause })
  }

  let databases = 0
  return {
    port,
    sql,
    createDatabase: async () => {
      const name = `test_${++databases}`
      await sql(urlOf("postgres"), `CREATE DATABASE ${name}`)
      return urlOf(name)
    },
    restart: async ({ mode = "fast", whileDown } = {}) => {
      await down(mode)
      try {
        await whileDown?.()
      } finally {
        await up()
      }
    },
    stop: async () => {
      await down("immediate").finally(removeFolder)
    }
  }
}
