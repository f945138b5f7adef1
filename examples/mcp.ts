// The official filesystem server's tools, on a temporary folder. The server is real and the model is a script, so it
// needs no key: npx tsx examples/mcp.ts
import { existsSync, mkdtempSync, readFileSync, realpathSync, rmSync } from "node:fs"
import { createRequire } from "node:module"
import { tmpdir } from "node:os"
import { join } from "node:path"
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import * as Console from "effect/Console"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Agent, Harness, Policy, RunStore } from "effect-harness"
import { Mcp } from "effect-harness/mcp"
import { FakeProvider } from "effect-harness/testing"

const server = createRequire(import.meta.url).resolve("@modelcontextprotocol/server-filesystem/dist/index.js")

const program = Effect.gen(function* () {
  const folder = yield* Effect.acquireRelease(
    Effect.sync(() => realpathSync(mkdtempSync(join(tmpdir(), "notes-")))),
    (made) => Effect.sync(() => rmSync(made, { recursive: true }))
  )
  const tools = yield* Mcp.tools(Mcp.stdio({ command: process.execPath, args: [server, folder] }), {
    include: ["list_directory", "write_file", "move_file"],
    effects: { list_directory: "read" }
  })
  const clerk = Agent.make("clerk", {
    instructions: "Keep the team's notes.",
    tools,
    policy: { move_file: Policy.deny("notes stay where they are") }
  })

  const path = join(folder, "todo.txt")
  const model = FakeProvider.layer([
    { calls: [{ name: "list_directory", input: { path: folder } }] },
    { calls: [{ name: "write_file", input: { path, content: "Call the supplier" } }] },
    "Noted."
  ])
  const show = (status: string) =>
    Console.log(`${status}: todo.txt ${existsSync(path) ? `says "${readFileSync(path, "utf8")}"` : "does not exist"}`)

  const sam = { tenantId: "acme", actorId: "sam" }
  const paused = yield* Effect.provide(Harness.run(clerk, { ...sam, runId: "r1", task: "Note this down" }), model)
  yield* show(paused.status)
  if (paused.status !== "waiting_for_approval") return

  for (const { id } of paused.pending) {
    yield* Harness.decide({ tenantId: "acme", actorId: "kim", runId: "r1", pendingId: id, verdict: "approve" })
  }
  const outcome = yield* Effect.provide(Harness.resume(clerk, { ...sam, checkpointId: paused.checkpointId }), model)
  yield* show(outcome.status)
})

program.pipe(Effect.scoped, Effect.provide(Layer.provide(Harness.layer, RunStore.layerMemory)), NodeRuntime.runMain)
