import { mkdtempSync } from "node:fs"
import { rm } from "node:fs/promises"
import { join } from "node:path"
import { build } from "esbuild"
import { afterAll, expect, inject, it } from "vitest"
import { run, workspace } from "./workspace.js"

const contents = `
  import { Effect, Layer } from "effect"
  import { Agent, Harness, Provider, RunStore, Tool } from "effect-harness"
  import { chatCompletionsAdapter } from "effect-harness/model/adapters"

  const call = (id, size) => ({ id, type: "function", function: { name: "stock", arguments: JSON.stringify({ size }) } })
  const choices = [
    { finish_reason: "tool_calls", message: { role: "assistant", tool_calls: [call("a", "m"), call("b", "xxl")] } },
    { finish_reason: "stop", message: { role: "assistant", content: "In stock." } }
  ]
  const usage = { prompt_tokens: 1000, completion_tokens: 100 }
  const send = async () => Response.json({ choices: [choices.shift()], usage })

  const sizes = []
  const stock = Tool.fromJsonSchema("stock", {
    description: "Count stock",
    effect: "read",
    inputSchema: { type: "object", properties: { size: { enum: ["s", "m"] } } },
    run: async ({ size }) => sizes.push(size)
  })
  const agent = Agent.make("shop", { instructions: "Help.", tools: [stock] })
  const provider = Provider.layerModel(chatCompletionsAdapter({ send }), { model: { id: "gpt-4o-mini" } })
  Harness.run(agent, { tenantId: "t", actorId: "u", runId: "r", task: "Any left?" })
    .pipe(Effect.provide([provider, Layer.provide(Harness.layer, RunStore.layerMemory)]), Effect.runPromise)
    .then(({ output, usage }) => console.log(JSON.stringify({ output, sizes, costUsd: usage.costUsd })))
`

afterAll(() => rm(workspace, { recursive: true }))

it.each([
  ["esm", "app.mjs"],
  ["cjs", "app.cjs"]
] as const)(
  "a bundle as %s runs a JSON Schema tool and prices its calls, with no node_modules",
  async (format, file) => {
    const folder = mkdtempSync(join(workspace, "bundle-"))
    const stdin = { contents, resolveDir: inject("published").installed }
    const { warnings } = await build({ stdin, format, outfile: join(folder, file), bundle: true, platform: "node" })
    expect(warnings).toEqual([])
    // Two calls, at $0.15 for a million tokens in and $0.60 out.
    const costUsd = expect.closeTo(0.00042, 8)
    expect(JSON.parse(await run(folder, process.execPath, file))).toEqual({
      output: "In stock.",
      sizes: ["m"],
      costUsd
    })
  }
)
