import { execFile } from "node:child_process"
import { mkdtempSync, readdirSync } from "node:fs"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import { promisify } from "node:util"
import * as Effect from "effect/Effect"
import { expect, it } from "vitest"
import * as Ledger from "../../../examples/support-ops/Ledger.js"
import { script } from "../../../examples/support-ops/script.js"
import { makeWorld, scenario } from "./world.js"

const cwd = fileURLToPath(new URL("../../..", import.meta.url))

/** Runs a program with an empty HOME, which is its temporary folder too, and which it must leave empty. */
const inNewProcess = (folder: string, ...args: Array<string>) =>
  Effect.promise(async (signal) => {
    const home = mkdtempSync(join(folder, "home-"))
    const env = { PATH: "/usr/bin:/bin", HOME: home, TMPDIR: home, TSX_DISABLE_CACHE: "1" }
    const { stdout } = await promisify(execFile)(process.execPath, ["--import", "tsx", ...args], { cwd, env, signal })
    expect(readdirSync(home).filter((name) => !name.startsWith("tsx-"))).toEqual([])
    return stdout
  })

it(
  "pauses SupportOps in one process and resumes it in another, with nothing shared but the store",
  scenario(function* () {
    const { folder, server } = yield* makeWorld(() => script)
    const play = (scene: string) => inNewProcess(folder, "test/runtimes/claude/scene.ts", scene, folder, server.url)
    const refunds = Effect.flatMap(Ledger.file(join(folder, "ledger.db")), (ledger) => ledger.refundsOf("acme", "1042"))

    expect(yield* play("request")).toContain("asks for approval")
    expect(yield* refunds).toEqual([])
    expect(yield* play("approve")).toMatch(/succeeded .*"refundedCents":18000/)
    expect(yield* refunds).toMatchObject([{ cents: 18_000 }])
    expect(server.requests.map(({ refusal }) => refusal)).toEqual([undefined, undefined, undefined])
  })
)

it(
  "runs the example",
  scenario(function* () {
    const { folder } = yield* makeWorld(() => [])
    expect(yield* inNewProcess(folder, "examples/claude-agent.ts")).toMatch(
      /clerk started.*Damaged goods.*clerk completed.*Bash denied.*asks for approval.*issue_refund completed.*succeeded/s
    )
  })
)
