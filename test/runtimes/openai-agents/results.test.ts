import { it } from "@effect/vitest"
import { Agent, tool, Usage } from "@openai/agents"
import * as Effect from "effect/Effect"
import { Harness, Policy } from "effect-harness"
import { expect } from "vitest"
import { z } from "zod"
import { pdf, png, scan } from "../scan.js"
import { call, nativeTool, providerFor, resultsIn, sam, world } from "./support.js"

const image = { type: "input_image", image_url: `data:image/png;base64,${png}` }
const file = { type: "input_file", file_data: `data:application/pdf;base64,${pdf}`, filename: "bill.pdf" }
const refund = call("refund", { order: "A1" })
const desk = (...tools) => ({ agent: new Agent({ name: "Desk", tools }) })

const shownIn = ({ body }) => body.input.find(({ type }) => type === "function_call_output").output

it.scopedLive("a result's attachments reach the model, in its run and in the next", () =>
  Effect.gen(function* () {
    const { run, server } = yield* world([call("scan"), "Done", "Again"], {}, { tools: [scan] })
    for (const runId of ["r1", "r2"]) expect((yield* run({ runId, sessionId: "s" })).status).toBe("succeeded")
    const shown = [{ type: "input_text", text: "Scanned" }, image, file]
    expect(server.requests.slice(1).map(shownIn)).toMatchObject([shown, shown])
  })
)

it.scopedLive("on Chat Completions, attachments follow the last result", () =>
  Effect.gen(function* () {
    const calls = [{ name: "scan" }, { name: "scan" }]
    const { agent, harness, server } = yield* world([{ calls }, "Done"], {}, { tools: [scan] })
    const run = Effect.provide(Harness.run(agent, { ...sam, task: "Scan" }), providerFor(server.url, {}, false))
    expect((yield* Effect.provide(run, harness)).status).toBe("succeeded")
    const attached = [
      { type: "text" },
      { image_url: { url: image.image_url } },
      { file: { file_data: file.file_data } }
    ]
    const result = { role: "tool", content: "Scanned" }
    expect((server.requests[1].body.messages as []).slice(-3)).toMatchObject([
      result,
      result,
      { role: "user", content: [...attached, ...attached] }
    ])
  })
)

for (const [form, output, shown] of [
  ["a data URL", { type: "image", image: image.image_url }, image],
  ["bytes", { type: "image", image: { data: Buffer.from(png, "base64"), mediaType: "image/png" } }, image],
  ["an MCP block", { type: "image", data: png, mimeType: "image/png" }, image],
  ["a file", { type: "file", file: { data: pdf, mediaType: "application/pdf", filename: "bill.pdf" } }, file]
] as const) {
  it.scopedLive(`what a native tool gives as ${form} is still shown after a pause`, () =>
    Effect.gen(function* () {
      const text = { type: "text", text: "Shot" }
      const options = {
        ...desk(nativeTool("shoot", [], { execute: () => [text, output] })),
        nativeEffects: { shoot: "read" } as const
      }
      const { run, answer, server } = yield* world([call("shoot", { to: "a" }), refund, "Done"], options)
      expect((yield* answer(yield* run())).status).toBe("succeeded")
      const both = [{ text: "Shot" }, shown]
      expect(server.requests.slice(1).map(shownIn)).toMatchObject([both, both])
    })
  )
}

for (const errorFunction of [null, (_, error) => String(error)]) {
  it.scopedLive(`a native tool's error loses its credentials, ${errorFunction ? "worded" : "thrown"}`, () =>
    Effect.gen(function* () {
      const execute = () => Promise.reject(new Error("No route to postgres://app:hunter2@db.example/orders"))
      const { run, asked, journal } = yield* world([call("find", { to: "a" }), "Done"], {
        ...desk(nativeTool("find", [], { execute, errorFunction })),
        nativeEffects: { find: "read" }
      })
      yield* run()
      for (const record of [resultsIn(asked[1]), yield* journal].map((value) => JSON.stringify(value))) {
        expect(record).toContain("db.example/orders")
        expect(record).not.toContain("hunter2")
      }
    })
  )
}

it.scopedLive("a native tool never runs on a rounded integer", () =>
  Effect.gen(function* () {
    const ran = []
    const erase = tool({
      name: "erase",
      description: "",
      parameters: z.object({ id: z.number() }),
      execute: (it) => ran.push(it)
    })
    const calls = [{ name: "erase", rawInput: '{"id":9007199254740993123}' }]
    const { run, asked } = yield* world([{ calls }, "Done"], desk(erase), { nativePolicy: { erase: Policy.allow } })
    expect((yield* run()).status).toBe("succeeded")
    expect([ran, resultsIn(asked[1])]).toEqual([[], [expect.stringContaining("9007199254740993123")]])
  })
)

const refundItem = { type: "function_call", callId: "c1", name: "refund", arguments: '{"order":"A1"}' }

for (const [ending, providerData, output, reason] of [
  ["failed", { status: "failed", output: [], error: { code: "server_error" } }, [refundItem], "server"],
  ["was cancelled", { status: "cancelled", output: [] }, [refundItem], "truncated"],
  ["is still going", { status: "in_progress", output: [] }, [refundItem], "truncated"],
  ["is empty for an unknown reason", { choices: [{ message: {}, finish_reason: "odd" }] }, [], "invalid_response"]
] as const) {
  it.scopedLive(`a response that ${ending} runs no tool and is no success`, () =>
    Effect.gen(function* () {
      const model = { getResponse: async () => ({ output, usage: new Usage(), providerData }) } as never
      const { run, refunds } = yield* world(
        [],
        { runConfig: { model }, stream: false },
        { policy: { refund: Policy.allow } }
      )
      expect(yield* run()).toMatchObject({ status: "failed", error: { reason }, usage: { steps: 1 } })
      expect(refunds).toEqual([])
    })
  )
}
