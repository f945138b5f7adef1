import { execFile, fork } from "node:child_process"
import { mkdirSync, mkdtempSync, readdirSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import { promisify } from "node:util"
import * as Effect from "effect/Effect"
import { Conformance } from "effect-harness/testing"
import { build } from "esbuild"
import { afterAll, afterEach, beforeAll, expect, it } from "vitest"
import * as Ledger from "../../../examples/support-ops/Ledger.js"
import { script } from "../../../examples/support-ops/script.js"
import { remoteProvider } from "../remoteProvider.js"
import { claudeAt } from "./provider.js"
import { makeWorld, scenario } from "./world.js"

const here = (path: string) => fileURLToPath(new URL(path, import.meta.url))

// Bundled, since loading modules is most of a process's start-up. The SDK stays out, so that it finds its binary.
mkdirSync(here("../.cache"), { recursive: true })
const outdir = mkdtempSync(here("../.cache/claude-"))
beforeAll(async () => {
  await build({
    entryPoints: [here("activation.ts"), here("scene.ts"), here("../../../examples/claude-agent.ts")],
    entryNames: "[name]",
    outdir,
    outExtension: { ".js": ".mjs" },
    bundle: true,
    format: "esm",
    platform: "node",
    external: ["@photostructure/sqlite", "@anthropic-ai/claude-agent-sdk"],
    banner: { js: 'const require = (await import("node:module")).createRequire(import.meta.url);' },
    logLevel: "error"
  })
})
afterAll(() => rmSync(outdir, { recursive: true }))

const homes: Array<string> = []

/** An empty HOME, which is the temporary folder too. Each process must leave it empty. */
const ownHome = () => {
  const home = mkdtempSync(join(tmpdir(), "claude-home-"))
  homes.push(home)
  return { cwd: home, env: { PATH: "/usr/bin:/bin", HOME: home, TMPDIR: home } }
}
afterEach(() => {
  const left = homes.flatMap((home) => readdirSync(home))
  for (const home of homes.splice(0)) rmSync(home, { recursive: true })
  expect(left).toEqual([])
})

/** Ends once the program has exited by itself, so nothing was left listening. */
const outputOf = (program: string, ...args: Array<string>) =>
  Effect.promise(async (signal) => {
    const options = { ...ownHome(), signal }
    return (await promisify(execFile)(process.execPath, [join(outdir, program), ...args], options)).stdout
  })

const inNewProcesses = ({ url }) =>
  remoteProvider(claudeAt(url), url, () => fork(join(outdir, "activation.mjs"), { ...ownHome(), execArgv: [] }))

for (const { name, run } of await Conformance.checks({ provider: inNewProcesses })) {
  if (/: (approval pause|resume|parallel_approvals|reasoning)$/.test(name)) it(`${name}, across processes`, run)
}

it(
  "pauses SupportOps in one process and resumes it in another, with nothing shared but the store",
  scenario(function* () {
    const { folder, server } = yield* makeWorld(() => script)
    const refunds = Effect.flatMap(Ledger.file(join(folder, "ledger.db")), (ledger) => ledger.refundsOf("acme", "1042"))

    expect(yield* outputOf("scene.mjs", "request", folder, server.url)).toContain("asks for approval")
    expect(yield* refunds).toEqual([])
    expect(yield* outputOf("scene.mjs", "approve", folder, server.url)).toMatch(/succeeded .*"refundedCents":18000/)
    expect(yield* refunds).toMatchObject([{ cents: 18_000 }])
    expect(server.requests.map(({ refusal }) => refusal)).toEqual([undefined, undefined, undefined])
  })
)

it("runs the example", async () => {
  expect(await Effect.runPromise(outputOf("claude-agent.mjs"))).toMatch(
    /clerk started.*Damaged goods.*clerk completed.*Bash denied.*asks for approval.*issue_refund completed.*succeeded/s
  )
})
