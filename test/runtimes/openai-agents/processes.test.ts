import { execFile, fork } from "node:child_process"
import { mkdtempSync, readdirSync, rmSync, symlinkSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import { promisify } from "node:util"
import { it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { Conformance, LoopbackServer } from "effect-harness/testing"
import { build } from "esbuild"
import { afterAll, beforeAll, describe, expect } from "vitest"
import * as Ledger from "../../../examples/support-ops/Ledger.js"
import { script } from "../../../examples/support-ops/script.js"
import { remoteProvider } from "../remoteProvider.js"
import { call, providerFor } from "./support.js"

const here = (path: string) => fileURLToPath(new URL(path, import.meta.url))
const folder = mkdtempSync(join(tmpdir(), "openai-agents-"))
const homes: Array<string> = []

// Bundled, since loading modules is most of a process's start-up.
beforeAll(async () => {
  symlinkSync(here("../../../node_modules"), join(folder, "node_modules"))
  await build({
    entryPoints: {
      provider: here("providerProcess.ts"),
      supportOps: here("supportOpsProcess.ts"),
      example: here("../../../examples/openai-agents.ts")
    },
    outdir: folder,
    outExtension: { ".js": ".mjs" },
    bundle: true,
    splitting: true,
    format: "esm",
    platform: "node",
    external: ["@photostructure/sqlite"],
    banner: { js: 'const require = (await import("node:module")).createRequire(import.meta.url);' },
    logLevel: "error"
  })
})

afterAll(() => {
  expect(homes.flatMap((home) => readdirSync(home))).toEqual([])
  rmSync(folder, { recursive: true })
})

const emptyHome = () => {
  const home = mkdtempSync(join(folder, "home-"))
  homes.push(home)
  return { cwd: home, env: { HOME: home, TMPDIR: home } }
}

/** Resolves once the program has exited by itself, so nothing was left listening or waiting. */
const outputOf = (program: string, ...args: Array<string>) =>
  Effect.promise(async (signal) => {
    const options = { ...emptyHome(), signal }
    return (await promisify(execFile)(process.execPath, [join(folder, program), ...args], options)).stdout
  })

/** The provider, with each start and resume in a process of its own. */
const inNewProcesses = ({ url }) =>
  remoteProvider(providerFor(url), url, () => fork(join(folder, "provider.mjs"), { ...emptyHome(), execArgv: [] }))

const pauses = /: (approval pause|resume|parallel_approvals|reasoning|hosted_tool_gating)$/
const checks = (await Conformance.checks({ provider: inNewProcesses })).filter(({ name }) => pauses.test(name))

describe("the kit's checks that pause, with a new process and an empty HOME for each resume", () => {
  for (const { name, run } of checks) it(name, run)
})

it.scopedLive("SupportOps pauses after a handoff in one process, and refunds once in another", () =>
  Effect.gen(function* () {
    const { url, requests } = yield* LoopbackServer.make((question) => {
      if (question.tools.includes("transfer_to_Billing")) return call("transfer_to_Billing")
      const isTransfer = (message) => message.role === "tool" && message.content[0].name === "transfer_to_Billing"
      return script({ ...question, prompt: question.prompt.filter((message) => !isTransfer(message)) })
    })
    const refunds = Effect.flatMap(Ledger.file(join(folder, "ledger.db")), (ledger) => ledger.refundsOf("acme", "1042"))

    const paused = yield* outputOf("supportOps.mjs", url, folder)
    expect(JSON.parse(paused).pending).toMatchObject([{ tool: "issue_refund", input: { cents: 18_000 } }])
    expect(yield* refunds).toEqual([])

    const outcome = JSON.parse(yield* outputOf("supportOps.mjs", url, folder, paused))
    expect(outcome).toMatchObject({ status: "succeeded", output: { action: "refunded", refundedCents: 18_000 } })
    expect(yield* refunds).toMatchObject([{ cents: 18_000 }])
    expect(requests.map(({ refusal }) => refusal)).toEqual(Array(4).fill(undefined))
  })
)

it.live("the example runs", () =>
  Effect.gen(function* () {
    expect(yield* outputOf("example.mjs")).toMatch(
      /Triage to Billing.*Clerk started.*Clerk completed.*asks for approval.*issue_refund completed.*succeeded/s
    )
  })
)
