import { spawn } from "node:child_process"
import { once } from "node:events"
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { basename, join, relative, sep } from "node:path"
import { fileURLToPath } from "node:url"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Agent, Harness } from "effect-harness"
import { expect, it, onTestFinished, vi } from "vitest"
import { claudeAt } from "./provider.js"
import { makeWorld, scenario, statusIs, ticket } from "./world.js"

const ownTmpdir = (prefix: string): string => {
  const folder = mkdtempSync(join(tmpdir(), prefix))
  vi.stubEnv("TMPDIR", folder)
  onTestFinished(() => {
    vi.unstubAllEnvs()
    rmSync(folder, { recursive: true })
  })
  return folder
}

const buildLayer = () => Effect.runPromise(Effect.scoped(Layer.build(claudeAt("http://127.0.0.1:1"))))

it.for([
  ["a temporary directory", "tmp-"],
  ["one whose path is too long for a socket", "long".repeat(30)]
])("building the Layer removes a killed host's folder and nothing else, in %s", async ([, prefix]) => {
  const folder = ownTmpdir(prefix)
  mkdirSync(join(folder, "harness-claude-notes"))
  const program = fileURLToPath(new URL("killedHost.ts", import.meta.url))
  const env = { TMPDIR: folder, HOME: folder, TSX_DISABLE_CACHE: "1" }
  const host = spawn(process.execPath, ["--import", "tsx", program], { env })
  onTestFinished(() => void host.kill("SIGKILL"))
  const home = String(await once(host.stdout, "data")).trim()
  writeFileSync(join(home, "conversation"), "private")
  const left = () => readdirSync(folder).filter((name) => name.startsWith("harness-"))

  await buildLayer()
  expect(left()).toContain(basename(home))
  host.kill("SIGKILL")
  await once(host, "exit")
  await buildLayer()
  expect(left()).toEqual(["harness-claude-notes"])
})

it(
  "keeps an earlier turn's conversation nowhere but in the host's folder",
  scenario(function* () {
    const folder = ownTmpdir("tmp-")
    const holders = () =>
      readdirSync(folder, { recursive: true, withFileTypes: true })
        .flatMap((entry) => (entry.name.endsWith(".jsonl") ? join(entry.parentPath, entry.name) : []))
        .filter((file) => readFileSync(file, "utf8").includes(ticket.task))
        .map((file) => relative(folder, file).split(sep)[0])
    const world = yield* makeWorld(() => ["Noted.", () => [...new Set(holders())].join()])
    const agent = Agent.make("support", { instructions: "Help." })
    yield* world.on(Harness.run(agent, { ...ticket, sessionId: "s" }))
    const outcome = yield* world.on(Harness.run(agent, { ...ticket, sessionId: "s", runId: "r2", task: "Go on." }))
    expect(statusIs(outcome, "succeeded").output).toMatch(/^harness-claude-\w+$/)
    expect(readdirSync(folder)).toEqual([basename(world.folder)])
  })
)
