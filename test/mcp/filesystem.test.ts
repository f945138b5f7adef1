import { execFile } from "node:child_process"
import { existsSync, readFileSync, writeFileSync } from "node:fs"
import { createRequire } from "node:module"
import { join } from "node:path"
import { promisify } from "node:util"
import { it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { Agent, Harness } from "effect-harness"
import { Mcp } from "effect-harness/mcp"
import { expect } from "vitest"
import { calling, harness, resultOf, sam, temporaryFolder } from "./support.js"

const program = createRequire(import.meta.url).resolve("@modelcontextprotocol/server-filesystem/dist/index.js")
const filesIn = (folder: string, options?: Mcp.Options) =>
  Mcp.tools(Mcp.stdio({ command: process.execPath, args: [program, folder], env: { HOME: folder } }), options)

it.scopedLive("an edit waits for approval and happens once, on a server started after the pause", () =>
  Effect.gen(function* () {
    const folder = yield* temporaryFolder
    const path = join(folder, "tally.txt")
    writeFileSync(path, "x\n")
    // Run twice, this edit would leave three.
    const model = calling("edit_file", { path, edits: [{ oldText: "x", newText: "xx" }] })
    const withAgent = (use) =>
      Effect.flatMap(filesIn(folder), (tools) => use(Agent.make("clerk", { instructions: "", tools }))).pipe(
        Effect.provide(model),
        Effect.scoped
      )

    const paused = yield* withAgent((agent) => Harness.run(agent, { ...sam, task: "Add a mark" }))
    expect(paused.pending).toMatchObject([{ kind: "approval", tool: "edit_file", input: { path } }])
    expect(readFileSync(path, "utf8")).toBe("x\n")

    yield* Harness.decide({ ...sam, actorId: "kim", pendingId: paused.pending[0].id, verdict: "approve" })
    const resume = { tenantId: "acme", actorId: "sam", checkpointId: paused.checkpointId }
    const outcomes = yield* withAgent((agent) => Effect.replicateEffect(Harness.resume(agent, resume), 2))
    expect(outcomes.map(({ status }) => status)).toEqual(["succeeded", "succeeded"])
    expect(readFileSync(path, "utf8")).toBe("xx\n")
  }).pipe(Effect.provide(harness))
)

it.scopedLive("only the tools that the user names are reads, and input is checked before it is sent", () =>
  Effect.gen(function* () {
    const folder = yield* temporaryFolder
    const path = join(folder, "note.txt")
    writeFileSync(path, "héllo")
    const tools = yield* filesIn(folder, { effects: { read_text_file: "read" } })
    // The server marks list_directory and several others as read-only.
    expect(tools.map(({ name }) => name)).toContain("list_directory")
    expect(tools.filter(({ spec }) => spec.effect !== "write").map(({ name }) => name)).toEqual(["read_text_file"])

    expect(yield* resultOf(tools, "read_text_file", { path })).toEqual({ status: "completed", output: "héllo" })
    const picture = join(folder, "dot.png")
    writeFileSync(picture, "AAAA", "base64")
    expect(yield* resultOf(tools, "read_media_file", { path: picture })).toEqual({
      status: "completed",
      output: "[image: image/png]",
      attachments: [{ type: "image", mediaType: "image/png", data: "AAAA" }]
    })
    const missing = join(folder, "missing.txt")
    expect((yield* resultOf(tools, "read_text_file", { path: missing })).reason).toContain("ENOENT")
    expect((yield* resultOf(tools, "write_file", { path: missing })).reason).toContain("required property 'content'")
    expect(existsSync(missing)).toBe(false)
  }).pipe(Effect.provide(harness))
)

it.scopedLive("the example runs", () =>
  Effect.gen(function* () {
    const home = yield* temporaryFolder
    const options = { cwd: new URL("../..", import.meta.url), env: { HOME: home } }
    const { stdout } = yield* Effect.promise(() =>
      promisify(execFile)(process.execPath, ["--import", "tsx", "examples/mcp.ts"], options)
    )
    expect(stdout).toBe('waiting_for_approval: todo.txt does not exist\nsucceeded: todo.txt says "Call the supplier"\n')
  })
)
