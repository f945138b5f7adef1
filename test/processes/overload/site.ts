import { type ChildProcess, spawn } from "node:child_process"
import { once } from "node:events"
import { copyFileSync, existsSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { fileURLToPath } from "node:url"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import { ApiKeys } from "effect-harness/http"
import { build } from "esbuild"

const root = fileURLToPath(new URL("../../..", import.meta.url))

export const tenants = ["acme", "globex", "initech", "umbrella"] as const
export type Tenant = (typeof tenants)[number]

const minted = tenants.map((tenantId) =>
  Effect.runSync(ApiKeys.mint({ tenantId, actorId: "sam", permissions: ["start", "read"] }))
)

export const until = async (what: string, holds: () => boolean | Promise<boolean>): Promise<void> => {
  const deadline = Date.now() + 500_000
  while (!(await holds())) {
    if (Date.now() > deadline) throw new Error(`Gave up waiting until ${what}`)
    await sleep(200)
  }
}

/** Compiles the package and the app into a folder, so that no loader shares the server's heap. */
export const install = async (): Promise<string> => {
  const folder = mkdtempSync(join(tmpdir(), "effect-harness-overload-"))
  symlinkSync(join(root, "node_modules"), join(folder, "node_modules"))
  copyFileSync(join(root, "package.json"), join(folder, "package.json"))
  const options = { absWorkingDir: root, format: "esm", target: "node20", logLevel: "error" } as const
  const library = { ...options, outbase: "src", outdir: join(folder, "dist") }
  await build({ ...library, entryPoints: ["src/**/*.ts"] })
  await build({ ...library, entryPoints: ["src/**/*.cjs"], format: "cjs", outExtension: { ".js": ".cjs" } })
  await build({ ...options, entryPoints: ["test/processes/overload/app.ts"], outdir: folder })
  return folder
}

export interface ServeOptions {
  readonly db?: string
  readonly limits?: object
  readonly env?: Readonly<Record<string, string>>
  readonly flags?: ReadonlyArray<string>
}

const callerOf = (url: string) => {
  const send = (tenant: Tenant, path: string, body?: string): Promise<Response> =>
    fetch(`${url}/v1${path}`, {
      method: body === undefined ? "GET" : "POST",
      headers: { authorization: `Bearer ${Redacted.value(minted[tenants.indexOf(tenant)].key)}` },
      body
    })
  const get = async (tenant: Tenant, path: string) => (await send(tenant, path)).json()
  const start = async (tenant: Tenant, runId: string, task: string, provider = "scripted"): Promise<void> => {
    const response = await send(tenant, "/runs", JSON.stringify({ agent: "worker", provider, runId, task }))
    const text = await response.text()
    if (!response.ok) throw new Error(`A start got ${response.status}: ${text}`)
  }
  const isIdle = async (tenant: Tenant) => (await get(tenant, "/runs?status=running&limit=1")).runs.length === 0
  /** The run, once none of its tenant's is running. */
  const settled = async (tenant: Tenant, runId: string) => {
    await until(`the runs of ${tenant} have settled`, () => isIdle(tenant))
    return get(tenant, `/runs/${runId}`)
  }
  return { send, get, start, isIdle, settled }
}

/** A home folder, in which real `serve` processes with a heap of 256 MB come and go. */
export const openSite = (installed: string) => {
  const home = mkdtempSync(join(installed, "home-"))
  const children: Array<ChildProcess> = []
  const read = (name: string) => (existsSync(join(home, name)) ? readFileSync(join(home, name), "utf8") : "")
  let log = ""

  const serve = async ({ db = join(home, "runs.db"), limits = {}, env, flags = [] }: ServeOptions = {}) => {
    const command = ["dist/cli/bin.js", "serve", "--app=app.js", "--port=0", "--no-console", "--json", ...flags]
    const HARNESS_API_KEYS = JSON.stringify(minted.map(({ entry }) => entry))
    const child = spawn(process.execPath, ["--max-old-space-size=256", ...command], {
      cwd: installed,
      env: { HOME: home, HARNESS_DB: db, HARNESS_API_KEYS, LIMITS: JSON.stringify(limits), ...env }
    })
    children.push(child)
    child.stderr.on("data", (text) => (log += text))
    const ended = once(child, "close").then(([code, signal]): number | string => signal ?? code)
    const line = await Promise.race([once(child.stdout, "data"), ended])
    if (!Array.isArray(line)) throw new Error(`serve ended with ${line} before it listened`)
    const stop = () => {
      child.kill("SIGTERM")
      return ended
    }
    return { ...callerOf(JSON.parse(line[0]).url), ended, stop }
  }

  return {
    serve,
    log: () => log,
    payments: () => read("payments").length,
    /** Lets payments return, and makes `reconcile` crash. */
    go: () => writeFileSync(join(home, "go"), ""),
    /** The most resident memory of any server that has exited. */
    peakMegabytes: () => Math.round(Math.max(...read("peaks").split("\n").map(Number)) / 1024),
    close: () => {
      for (const child of children) child.kill("SIGKILL")
    }
  }
}

export const uninstall = (installed: string): void => rmSync(installed, { recursive: true, force: true, maxRetries: 3 })

export type Site = ReturnType<typeof openSite>
export type Served = Awaited<ReturnType<Site["serve"]>>
