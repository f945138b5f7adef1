import { execFile } from "node:child_process"
import { mkdtempSync, readdirSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import * as Effect from "effect/Effect"

/** Runs Node with these settings and no others. `left` lists what the demo left in the temporary folder. */
export const runDemo = (cwd: string, args: Array<string>, settings: Record<string, string>) =>
  Effect.async<{ code: unknown; stdout: string; stderr: string; left: Array<string> }>((resume) => {
    const home = mkdtempSync(join(tmpdir(), "demo-"))
    execFile(
      process.execPath,
      args,
      { cwd, env: { HOME: home, TMPDIR: home, ...settings } },
      (error, stdout, stderr) => {
        const left = readdirSync(home).filter((name) => name.startsWith("support-ops"))
        rmSync(home, { recursive: true })
        resume(Effect.succeed({ code: error ? (error.code ?? error.signal) : 0, stdout, stderr, left }))
      }
    )
  })

/** What the demo prints, in order. */
export const story = new RegExp(
  [
    "Process (\\d+)",
    "lookup_order completed",
    "asks for approval",
    "paused",
    "the process has ended",
    "Process (?!\\1:)\\d+",
    "sam +tries to approve",
    "kim +approves",
    "issue_refund completed",
    'succeeded {"action":"refunded","refundedCents":18000',
    "3 model calls, 2 tool calls",
    "holds 1 refund, \\$180\\.00"
  ].join(".*"),
  "s"
)

/** Settings that point every live provider at one loopback server. */
export const keysFor = (url: string) => ({
  OPENAI_API_KEY: "dummy-openai",
  OPENAI_BASE_URL: `${url}/v1`,
  ANTHROPIC_API_KEY: "dummy-anthropic",
  ANTHROPIC_BASE_URL: url,
  SUPPORT_OPS_BASE_URL: `${url}/v1`,
  SUPPORT_OPS_MODEL: "some-model"
})
