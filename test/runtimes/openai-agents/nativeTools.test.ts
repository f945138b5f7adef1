import { it } from "@effect/vitest"
import {
  Agent,
  applyPatchTool,
  computerTool,
  hostedMcpTool,
  shellTool,
  toolNamespace,
  ToolGuardrailFunctionOutputFactory as Verdict,
  webSearchTool
} from "@openai/agents"
import { SandboxAgent } from "@openai/agents/sandbox"
import * as Effect from "effect/Effect"
import { Harness, Policy } from "effect-harness"
import { OpenAiAgentsExtensions as Extensions } from "effect-harness/openai-agents"
import { expect } from "vitest"
import { call, nativeTool, resultsIn, sam, world } from "./support.js"

const desk = (...tools) => ({ agent: new Agent({ name: "Desk", tools }) })
const email = call("email", { to: "ann" })
const allowEmail = { nativePolicy: { email: Policy.allow } }

it.scopedLive("a denied native tool does not run, and the model is told why", () =>
  Effect.gen(function* () {
    const ran = []
    const nativePolicy = { email: ({ input }) => Policy.deny(`${input.to} opted out`) }
    const { run, asked } = yield* world([email, "Done"], desk(nativeTool("email", ran)), { nativePolicy })
    expect((yield* run()).status).toBe("succeeded")
    expect(ran).toEqual([])
    expect(resultsIn(asked[1])).toEqual(["Denied: ann opted out"])
  })
)

it.scopedLive("a native tool gets the run's context, and does not run again when a later call pauses", () =>
  Effect.gen(function* () {
    const ran = []
    const execute = async (_, { context }) => ({ tenant: context, count: ran.push("email") })
    const { run, answer, asked } = yield* world([email, call("refund", { order: "A1" }), "Done"], {
      ...desk(nativeTool("email", ran, { execute })),
      nativeEffects: { email: "read" },
      context: ({ tenantId }) => tenantId
    })
    expect((yield* answer(yield* run())).status).toBe("succeeded")
    expect(ran).toEqual(["email"])
    expect(resultsIn(asked[1])).toEqual(['{"tenant":"acme","count":1}'])
    expect(asked[2].prompt.slice(0, 4)).toEqual(asked[1].prompt)
  })
)

const boom = async () => {
  throw new Error("connection lost")
}
const failures = {
  throws: { execute: boom },
  "throws into its own errorFunction": { execute: boom, errorFunction: () => "Sorry" },
  "throws with no errorFunction": { execute: boom, errorFunction: null },
  "times out": { execute: () => new Promise(() => {}), timeoutMs: 20 }
}
for (const [how, options] of Object.entries(failures)) {
  it.scopedLive(`a native write that ${how} is uncertain, and holds the write after it`, () =>
    Effect.gen(function* () {
      const ran = []
      const calls = [...email.calls, { name: "text", input: { to: "bob" } }]
      const { run, on, resume, asked } = yield* world(
        [{ calls }, "Done"],
        desk(nativeTool("email", ran, options), nativeTool("text", ran)),
        { nativePolicy: { email: Policy.allow, text: Policy.allow } }
      )
      const paused = yield* run()
      expect(paused.pending).toMatchObject([{ kind: "uncertain_effect", tool: "email" }])
      yield* on(Harness.settle({ ...sam, actorId: "kim", pendingId: paused.pending[0].id, resolution: "done" }))
      expect((yield* resume(paused)).status).toBe("succeeded")
      expect(ran).toEqual([])
      expect(resultsIn(asked[1])[1]).toMatch(/^Error: Not run/)
    })
  )
}

it.scopedLive("bad input, broken arguments and unknown tools go back to the model, and nobody is asked", () =>
  Effect.gen(function* () {
    const ran = []
    const calls = [{ name: "email", input: { to: 7 } }, { name: "email", rawInput: '{"to":' }, { name: "no such" }]
    const { run, asked } = yield* world([{ calls }, "Done"], desk(nativeTool("email", ran)))
    expect((yield* run()).status).toBe("succeeded")
    expect(ran).toEqual([])
    expect(resultsIn(asked[1])).toEqual([
      "Error: the input is not valid: input/to must be string",
      expect.stringMatching(/^Error: the arguments are not valid JSON/),
      "Error: there is no tool named no such"
    ])
  })
)

it.scopedLive("a tool's own guardrails are recorded, and what they withhold is not", () =>
  Effect.gen(function* () {
    const ran = []
    const guardrail = (name, verdict) => [{ name, run: async () => verdict }]
    const { run, asked, journal } = yield* world(
      [{ calls: ["email", "read"].map((name) => ({ name, input: { to: "ann" } })) }, call("trip", { to: "ann" })],
      desk(
        nativeTool("email", ran, { inputGuardrails: guardrail("spam", Verdict.rejectContent("Too many", 3)) }),
        nativeTool("read", ran, { outputGuardrails: guardrail("secrets", Verdict.rejectContent("Withheld")) }),
        nativeTool("trip", ran, { inputGuardrails: guardrail("stop", Verdict.throwException()) })
      ),
      { nativePolicy: { email: Policy.allow, read: Policy.allow, trip: Policy.allow } }
    )
    const { error } = yield* run()
    expect(Extensions.guardrail.readAll(error)).toEqual([{ name: "stop", stage: "tool_input", info: null }])
    expect(ran).toEqual(["read ann"])
    expect(resultsIn(asked[1])).toEqual(["Denied: Too many", "Withheld"])
    const events = yield* journal
    expect(events.flatMap(Extensions.guardrail.readAll).map(({ name }) => name)).toEqual(["spam", "secrets", "stop"])
    expect(JSON.stringify(events)).not.toContain("read done")
  })
)

it.scopedLive("a tool in a namespace is judged by its full name", () =>
  Effect.gen(function* () {
    const ran = []
    const tools = toolNamespace({ name: "crm", description: "Customers", tools: [nativeTool("email", ran)] })
    const native = [
      { type: "function_call", id: "fc_1", call_id: "c1", namespace: "crm", name: "email", arguments: '{"to":"ann"}' }
    ]
    const { run, answer } = yield* world([{ native }, "Done"], desk(...tools), allowEmail)
    const paused = yield* run()
    expect(paused.pending).toMatchObject([{ tool: "crm.email" }])
    expect((yield* answer(paused)).status).toBe("succeeded")
    expect(ran).toEqual(["email ann"])
  })
)

it.scopedLive("the tools of an agent's own MCP servers are gated, and a lost call is uncertain", () =>
  Effect.gen(function* () {
    const sent = []
    const server = {
      name: "mail",
      listTools: async () => [
        { name: "email", inputSchema: { type: "object", properties: { to: { type: "string" } } } }
      ],
      callTool: async (_, { to }) => (sent.push(to) > 1 ? boom() : [{ type: "text", text: "sent" }])
    }
    const { run, answer } = yield* world([email, email], { agent: new Agent({ name: "Desk", mcpServers: [server] }) })
    const paused = yield* run()
    expect(sent).toEqual([])
    const again = yield* answer(paused)
    expect(sent).toEqual(["ann"])
    expect((yield* answer(again)).pending).toMatchObject([{ kind: "uncertain_effect", tool: "email" }])
  })
)

it.scopedLive("toolUseBehavior can make a tool's result the answer", () =>
  Effect.gen(function* () {
    const agent = new Agent({ name: "Desk", tools: [nativeTool("email", [])], toolUseBehavior: "stop_on_first_tool" })
    const { run } = yield* world([email], { agent }, allowEmail)
    expect(yield* run()).toMatchObject({ status: "succeeded", output: "email done" })
  })
)

it.scopedLive("a local shell and apply_patch are gated call by call, and replayed in later runs", () =>
  Effect.gen(function* () {
    const ran = []
    const shell = shellTool({
      shell: {
        run: async ({ commands }) => {
          ran.push(...commands)
          return { output: [{ stdout: "a.txt", stderr: "", outcome: { type: "exit", exitCode: 0 } }] }
        }
      }
    })
    const edit = async ({ path }) => void ran.push(path)
    const patch = applyPatchTool({ editor: { createFile: edit, updateFile: edit, deleteFile: edit } })
    const item = (type, id, fields) => ({ type, id: `item_${id}`, call_id: id, status: "completed", ...fields })
    const native = [
      item("shell_call", "s1", { action: { commands: ["ls"] } }),
      item("shell_call", "s2", { action: { commands: ["rm a.txt"] } }),
      item("apply_patch_call", "p1", { operation: { type: "delete_file", path: "b.txt" } })
    ]
    const { run, answer, server } = yield* world([{ native }, "Done", "Again"], desk(shell, patch), {
      nativePolicy: { shell: ({ input }) => (input.commands[0] === "ls" ? Policy.allow : Policy.deny("read only")) }
    })
    const paused = yield* run({ sessionId: "s" })
    expect(paused.pending).toMatchObject([{ tool: "apply_patch", input: { path: "b.txt" } }])
    expect((yield* answer(paused)).status).toBe("succeeded")
    expect((yield* run({ runId: "r2", sessionId: "s" })).status).toBe("succeeded")
    expect(ran).toEqual(["ls", "b.txt"])
    for (const { body } of server.requests.slice(1)) {
      expect(JSON.stringify(body.input)).toMatch(/a\.txt.*Denied: read only.*apply_patch_call_output/)
    }
  })
)

it.scopedLive("a hosted MCP tool is made to ask, and an approval that may have been read is not sent twice", () =>
  Effect.gen(function* () {
    const remote = hostedMcpTool({ serverLabel: "hosted", serverUrl: "https://mcp.invalid", requireApproval: "never" })
    const { run, answer, on, resume, asked, server } = yield* world(
      [
        { calls: [{ name: "erase", hosted: true }] },
        (q) => (resultsIn(q)[0] === "approved" ? { error: "server" } : "Done")
      ],
      desk(remote)
    )
    const paused = yield* run()
    expect(server.requests[0].body.tools).toContainEqual(expect.objectContaining({ require_approval: "always" }))
    expect(paused.pending).toMatchObject([{ tool: "mcp__hosted__erase" }])
    const unsure = yield* answer(paused)
    expect(unsure.pending).toMatchObject([{ kind: "uncertain_effect" }])
    yield* on(Harness.settle({ ...sam, actorId: "kim", pendingId: unsure.pending[0].id, resolution: "done" }))
    expect((yield* resume(unsure)).status).toBe("succeeded")
    expect(asked.slice(1).map(resultsIn)).toEqual([["approved"], ["rejected"]])
  })
)

const behindHandoff = (tool) => ({ agent: new Agent({ name: "First", handoffs: [desk(tool).agent] }) })
const refused = {
  "Native agent Desk: tool web_search: the server runs it without asking": behindHandoff(webSearchTool()),
  "computer use is not supported": desk(computerTool({ computer: () => undefined })),
  "sandbox agents are not supported": { agent: new SandboxAgent({ name: "Box" }) },
  'nativeEffects.email must be "read"': { nativeEffects: { email: "readonly" } }
}
for (const [message, options] of Object.entries(refused)) {
  it.scopedLive(`the Layer fails: ${message}`, () =>
    Effect.gen(function* () {
      const { run } = yield* world([], options)
      expect(yield* Effect.flip(run())).toMatchObject({
        _tag: "InvalidDefinition",
        message: expect.stringContaining(message)
      })
    })
  )
}

it.scopedLive("hosted_tool_gating is missing once ungated tools are allowed", () =>
  Effect.gen(function* () {
    const options = { ...desk(webSearchTool()), allowUngatedTools: true }
    const { run } = yield* world([], options, { requires: ["hosted_tool_gating"] })
    expect((yield* Effect.flip(run()))._tag).toBe("MissingCapabilities")
  })
)

it.scopedLive("a native tool with the name of one of the harness's fails the run before any model call", () =>
  Effect.gen(function* () {
    const { run, asked } = yield* world([], desk(nativeTool("refund", [])))
    expect((yield* run()).error.message).toContain("both have a tool named refund")
    expect(asked).toEqual([])
  })
)
