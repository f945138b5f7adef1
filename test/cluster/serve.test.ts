import { execFile, spawn } from "node:child_process"
import { once } from "node:events"
import { copyFileSync, mkdtempSync, rmSync, symlinkSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import { promisify } from "node:util"
import { Chunk, Effect, Redacted, Stream } from "effect"
import { ApiKeys } from "effect-harness/http"
import { build } from "esbuild"
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest"
import { clientOf, observe, postgresOfFile, until } from "./support.js"

const postgres = postgresOfFile()
const home = mkdtempSync(join(tmpdir(), "effect-harness-serve-"))
const source = (path: string) => fileURLToPath(new URL(`../../${path}`, import.meta.url))
// As deep as the module that looks for its package.json.
const outdir = join(home, "dist/cli/setup")

// The command and the app are bundled together, so that they share one copy of the library as installed ones do.
beforeAll(async () => {
  symlinkSync(source("node_modules"), join(home, "node_modules"))
  copyFileSync(source("package.json"), join(home, "package.json"))
  await build({
    entryPoints: { bin: source("src/cli/bin.ts"), app: source("examples/support-ops/app.ts") },
    outdir,
    outExtension: { ".js": ".mjs" },
    bundle: true,
    splitting: true,
    format: "esm",
    platform: "node",
    external: ["@photostructure/sqlite", "jiti", "openai", "@anthropic-ai/sdk"],
    banner: { js: 'const require = (await import("node:module")).createRequire(import.meta.url);' },
    logLevel: "error"
  })
})
afterAll(() => rmSync(home, { recursive: true, force: true }))

const mint = (actorId: string) =>
  Effect.runSync(ApiKeys.mint({ tenantId: "acme", actorId, permissions: ["read", "start", "approve"] }))
const [sam, kim] = [mint("sam"), mint("kim")]

const serve = [join(outdir, "bin.mjs"), "serve", "--app", join(outdir, "app.mjs"), "--port", "0", "--no-console"]
const options = { cwd: home, env: { HOME: home, HARNESS_API_KEYS: JSON.stringify([sam.entry, kim.entry]) } }

const startServer = async (db: string) => {
  const args = [...serve, "--json", "--cluster", "--db", db]
  const child = spawn(process.execPath, args, { ...options, stdio: ["ignore", "pipe", "inherit"] })
  onTestFinished(() => void child.kill("SIGKILL"))
  const exited = once(child, "exit").then(([code]) => code)
  const [line] = await Promise.race([once(child.stdout, "data"), exited.then(() => expect.unreachable("It ended"))])
  const as = ({ key }: typeof sam) => clientOf(JSON.parse(line).url, Redacted.value(key))
  return { sam: as(sam), kim: as(kim), stop: () => child.kill("SIGTERM") && exited }
}

it("serve --cluster finishes on one server what began on another", async () => {
  const url = await postgres().createDatabase()
  const database = observe(url)
  const [first, second] = await Promise.all([startServer(url), startServer(url)])
  await until(async () => expect(await database.placed()).toBe(2))

  const run = await Effect.runPromise(first.sam.start({ agent: "support", task: "Refund $180 on order 1042" }))
  const pendingId = await until(
    async () => (await Effect.runPromise(second.kim.get(run))).pending[0]?.id ?? expect.unreachable()
  )
  expect(await first.stop()).toBe(0)
  await Effect.runPromise(second.kim.decide({ ...run, pendingId, verdict: "approve" }))
  expect(Chunk.unsafeLast(await Effect.runPromise(Stream.runCollect(second.sam.events(run))))).toMatchObject({
    kind: "run.completed",
    data: { output: { refundedCents: 18_000 } }
  })

  expect(await second.stop()).toBe(0)
  expect(await database.count("effect_harness_cluster_locks")).toBe(0)
})

it("serve names what a cluster lacks", async () => {
  const url = await postgres().createDatabase()
  const cases = [
    [["--cluster", "--db", "runs.db"], 2, "--cluster needs PostgreSQL"],
    [["--db", url, "--runner-port", "0"], 2, "need --cluster"],
    [["--cluster", "--db", url, "--runner-port", String(postgres().port)], 9, "Check --runner-host and --runner-port"]
  ] as const
  for (const [args, code, advice] of cases) {
    await expect(promisify(execFile)(process.execPath, [...serve, ...args], options)).rejects.toMatchObject({
      code,
      stderr: expect.stringContaining(advice)
    })
  }
})
