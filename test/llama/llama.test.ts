import { spawn } from "node:child_process"
import { once } from "node:events"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { fileURLToPath } from "node:url"
import { afterAll, beforeAll, describe, expect, it } from "@effect/vitest"
import { Effect, Schema } from "effect"
import { Agent, Harness, Provider, Tool } from "effect-harness"
import { AnthropicProvider } from "effect-harness/anthropic"
import { OpenAiProvider } from "effect-harness/openai"
import { anthropicAt, type Format, formatNames, formats, openAiAt } from "../model/formats.js"
import { makeWorld, request, sam } from "../model/world.js"
import { freePort } from "../support/freePort.js"

const program = process.env.LLAMA_SERVER ?? "llama-server"
const weights = fileURLToPath(new URL("../../../shared/tiny-model/tiny.gguf", import.meta.url))

let url = ""
let stop = async () => {}

beforeAll(async () => {
  const port = await freePort()
  const home = mkdtempSync(join(tmpdir(), "llama-"))
  const flags = `--host 127.0.0.1 --port ${port} --offline --no-ui --jinja -c 32768 -np 1 -t 1 --temp 0`.split(" ")
  const env = { PATH: process.env.PATH, HOME: home }
  const server = spawn(program, ["-m", weights, ...flags], { env, stdio: ["ignore", "ignore", "pipe"] })
  let log = ""
  server.stderr.on("data", (text) => {
    log = (log + text).slice(-2_000)
  })
  const closed = new Promise((resolve) => server.once("close", resolve))
  stop = async () => {
    server.kill("SIGKILL")
    await closed
    rmSync(home, { recursive: true })
  }
  await once(server, "spawn").catch(() => {
    const remedy = "Put it on PATH or in LLAMA_SERVER, or run test/llama/install-and-run.sh"
    throw new Error(`${program} is not installed, so nothing was tested against it. ${remedy}.`)
  })
  url = `http://127.0.0.1:${port}`
  while (!(await fetch(`${url}/health`).catch(() => undefined))?.ok) {
    if (server.exitCode !== null || server.signalCode !== null) throw new Error(`llama-server stopped:\n${log}`)
    await sleep(50)
  }
})

afterAll(() => stop())

const setUp = Effect.map(makeWorld(), (world) => {
  const refunds: Array<string> = []
  const refund = Tool.make("refund", {
    description: "Refunds an order",
    // The model is too small to choose, so the grammar chooses for it.
    input: Schema.Struct({ order: Schema.Literal("A1") }),
    effect: "write",
    run: ({ order }) => Effect.sync(() => refunds.push(order))
  })
  return { world, refunds, agent: Agent.make("support", { instructions: "Help the customer.", tools: [refund] }) }
})

const transports = {
  "SDK objects": (format: Format) => formats[format](url, false),
  "an SDK stream": (format: Format) => formats[format](url, true),
  "the ready adapters": (format: Format) =>
    format === "anthropic"
      ? AnthropicProvider.adapter(anthropicAt(url))
      : OpenAiProvider.adapter(openAiAt(url), { api: format, vendor: "llamacpp" })
}

describe.each(Object.entries(transports))("through %s", (_, adapter) => {
  const provider = (format: Format, maxOutputTokens = 512) =>
    Provider.layerModel(adapter(format), { model: { id: "tiny", controls: { maxOutputTokens } } })

  for (const from of formatNames) {
    for (const to of formatNames) {
      it.scopedLive(`pauses on ${from} and resumes on ${to}`, () =>
        Effect.gen(function* () {
          const { world, refunds, agent } = yield* setUp
          const paused = world.paused(yield* Harness.run(agent, request).pipe(world.on(provider(from))))
          expect(paused.pending).toMatchObject([{ kind: "approval", tool: "refund", input: { order: "A1" } }])
          expect(refunds).toEqual([])
          yield* world.decide(paused)
          const resuming = Harness.resume(agent, { ...sam, checkpointId: paused.checkpointId, migrate: from !== to })
          const outcome = yield* resuming.pipe(world.on(provider(to)))
          expect(outcome).toMatchObject({
            status: "succeeded",
            output: "Done ✓",
            usage: { steps: 2, estimated: false }
          })
          expect(refunds).toEqual(["A1"])
        })
      )
    }

    it.scopedLive(`a call that ${from} cuts off, at any length, is never put up for approval`, () =>
      Effect.gen(function* () {
        const { world, agent } = yield* setUp
        const whole = yield* Harness.run(agent, request).pipe(world.on(provider(from)))
        expect(whole.usage.outputTokens).toBeGreaterThan(20)
        for (let cap = 16; cap < whole.usage.outputTokens; cap += 3) {
          const cut = { ...request, runId: `cap-${cap}`, budget: { maxSteps: 1 } }
          const outcome = yield* Harness.run(agent, cut).pipe(world.on(provider(from, cap)))
          expect(outcome, `cap ${cap}`).toMatchObject({ status: "failed", error: { reason: "length" } })
        }
      })
    )
  }
})
