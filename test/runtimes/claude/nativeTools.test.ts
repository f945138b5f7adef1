import { existsSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { createSdkMcpServer, tool } from "@anthropic-ai/claude-agent-sdk"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { Agent, Harness, Policy, Tool } from "effect-harness"
import { expect, it } from "vitest"
import { apiKey } from "./provider.js"
import { lookup, makeWorld, resultsIn, scenario, statusIs, ticket } from "./world.js"

const instructions = "Help."
const bash = (command: string) => ({ name: "Bash", input: { command } })

it(
  "holds a built-in tool for approval by default, then runs it once with no second model call",
  scenario(function* () {
    const turns = [
      { calls: [lookup("A1")] },
      { reasoning: "Log it.", text: "Logging.", calls: [lookup("B2"), bash("echo once >> log; echo logged")] },
      { calls: [bash("echo twice >> log")] },
      "Done"
    ]
    const world = yield* makeWorld(() => turns, { builtInTools: ["Bash"] })
    const agent = Agent.make("support", { instructions, tools: world.tools })
    const log = join(world.folder, "log")
    const first = yield* world.on(Harness.run(agent, ticket))
    expect(first).toMatchObject({ pending: [{ tool: "Bash" }] })
    expect(existsSync(log)).toBe(false)

    const second = yield* world.on(Harness.resume(agent, yield* world.decide(first)))
    const { usage } = statusIs(
      yield* world.on(Harness.resume(agent, yield* world.decide(second, "reject"))),
      "succeeded"
    )
    expect(readFileSync(log, "utf8")).toBe("once\n")
    expect(world.ran).toEqual(["lookup A1", "lookup B2"])
    expect([usage.steps, world.asked.length]).toEqual([4, 4])
    expect(resultsIn(world.asked[3])).toEqual([
      { status: "completed", output: "lookup of A1 is done" },
      { status: "completed", output: "lookup of B2 is done" },
      { status: "completed", output: "logged" },
      { status: "failed", reason: "Denied: rejected by kim" }
    ])
    expect(JSON.stringify(world.asked[2]?.prompt)).toContain("Log it.")
    expect(JSON.stringify(world.server.requests)).not.toMatch(/effect-harness: resume|effectHarnessCall/)
  })
)

it(
  "runs a declared read at once, records failures, and runs no tool that was not offered",
  scenario(function* () {
    const world = yield* makeWorld(
      (folder) => [
        {
          calls: [
            { name: "Read", input: { file_path: join(folder, "terms.txt") } },
            { name: "Read", input: { file_path: join(folder, "missing.txt") } },
            { name: "Read", input: { path: 7 } },
            bash("touch made")
          ]
        },
        "Done"
      ],
      { builtInTools: ["Read"], nativeEffects: { Read: "read" } }
    )
    writeFileSync(join(world.folder, "terms.txt"), "30 days to return")
    const agent = Agent.make("support", { instructions, nativePolicy: { Bash: Policy.allow } })
    statusIs(yield* world.on(Harness.run(agent, ticket)), "succeeded")
    const ended = (yield* world.journal).flatMap((event) => (event.kind === "tool.completed" ? event.data : []))
    expect(ended.toSorted((a, b) => a.callId.localeCompare(b.callId)).map(({ result }) => result)).toEqual([
      { status: "completed", output: expect.stringContaining("30 days to return") },
      { status: "failed", reason: expect.stringContaining("does not exist") },
      { status: "failed", reason: expect.stringContaining("file_path") },
      { status: "failed", reason: "there is no tool named Bash" }
    ])
    expect(existsSync(join(world.folder, "made"))).toBe(false)
  })
)

it(
  "keeps the key and this process's variables from the child, and a task from reading files",
  scenario(function* () {
    const world = yield* makeWorld(() => [{ calls: [bash("env")] }, "Done"], {
      builtInTools: ["Bash"],
      headers: { "x-team": "support" },
      sdk: { env: { REGION: "north" } }
    })
    writeFileSync(join(world.folder, "private.txt"), "not for the model")
    const agent = Agent.make("support", { instructions, nativePolicy: { Bash: Policy.allow } })
    const task = "/clear @private.txt"
    statusIs(yield* world.on(Harness.run(agent, { ...ticket, task })), "succeeded")
    const seen = JSON.stringify(world.asked[1]?.prompt)
    for (const text of [task, "REGION=north"]) expect(seen).toContain(text)
    for (const text of [apiKey, "VITEST", "not for the model"]) expect(seen).not.toContain(text)
    expect(world.server.requests[0]?.headers).toMatchObject({ "x-api-key": apiKey, "x-team": "support" })
  })
)

it(
  "takes an error from one of the SDK's MCP servers as uncertain, and tries again only when a person says so",
  scenario(function* () {
    let attempts = 0
    const send = tool("send_email", "Sends an email", {}, async () => {
      if (attempts++ === 0) throw new Error("the connection was lost")
      return { content: [{ type: "text", text: "Sent" }] }
    })
    const world = yield* makeWorld(() => [{ calls: [{ name: "send_email" }] }, "Done"], {
      sdk: { mcpServers: { mail: createSdkMcpServer({ name: "mail", tools: [send] }) } }
    })
    const agent = Agent.make("support", { instructions, nativePolicy: { send_email: Policy.allow } })
    const paused = yield* world.on(Harness.run(agent, ticket))
    expect(paused).toMatchObject({ pending: [{ kind: "uncertain_effect", tool: "send_email" }] })
    expect([attempts, world.asked.length]).toEqual([1, 1])

    statusIs(yield* world.on(Harness.resume(agent, yield* world.settle(paused, "retry"))), "succeeded")
    expect([attempts, resultsIn(world.asked[1])]).toEqual([2, [{ status: "completed", output: "Sent" }]])
  })
)

it(
  "shows the model each result when its server repeats an id",
  scenario(function* () {
    const turns = [{ calls: [{ ...lookup("A1"), id: "same" }] }, { calls: [{ ...lookup("B2"), id: "same" }] }, "Done"]
    const world = yield* makeWorld(() => turns)
    const agent = Agent.make("support", { instructions, tools: world.tools })
    statusIs(yield* world.on(Harness.run(agent, ticket)), "succeeded")
    expect(resultsIn(world.asked[2])).toEqual([
      { status: "completed", output: "lookup of A1 is done" },
      { status: "completed", output: "lookup of B2 is done" }
    ])
  })
)

it(
  "passes long descriptions and long results to the model whole",
  scenario(function* () {
    const description = "Lists every order. ".repeat(400).trim()
    const list = "order A1, paid\n".repeat(15_000).trim()
    const orders = Tool.make("orders", {
      description,
      input: Schema.Struct({}),
      effect: "read",
      run: () => Effect.succeed(list)
    })
    const world = yield* makeWorld(() => [{ calls: [{ name: "orders" }] }, "Done"])
    statusIs(
      yield* world.on(Harness.run(Agent.make("support", { instructions, tools: [orders] }), ticket)),
      "succeeded"
    )
    expect(world.server.requests[0]?.body.tools).toMatchObject([{ name: "orders", description }])
    expect(JSON.stringify(resultsIn(world.asked[1])) === JSON.stringify([{ status: "completed", output: list }])).toBe(
      true
    )
  })
)
