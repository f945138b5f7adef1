import { existsSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import { Agent, Harness, Policy, Provider } from "effect-harness"
import { expect, it } from "vitest"
import { overheard } from "../overheard.js"
import { png, scan } from "../scan.js"
import { claudeAt } from "./provider.js"
import { clerk, delegate, makeWorld, refund, resultsIn, scenario, statusIs, ticket, withSubagent } from "./world.js"

const instructions = "Help."

/** The types of the blocks in each of a request's results that has any. */
const shownIn = ({ body }) =>
  body.messages
    .flatMap(({ content }) => content)
    .filter(({ type, content }) => type === "tool_result" && Array.isArray(content))
    .map(({ content }) => content.map(({ type }) => type).filter((type) => type !== "text"))
    .filter((types) => types.length > 0)

it(
  "shows the model the images and files of results, before and after a pause",
  scenario(function* () {
    const world = yield* makeWorld(
      (folder) => [
        { calls: [{ name: "scan" }, { name: "Read", input: { file_path: join(folder, "dot.png") } }] },
        { calls: [refund("A1")] },
        "Done."
      ],
      { builtInTools: ["Read"], nativeEffects: { Read: "read" } }
    )
    writeFileSync(join(world.folder, "dot.png"), png, "base64")
    const agent = Agent.make("support", { instructions, tools: [scan, ...world.tools] })
    const paused = yield* world.decide(yield* world.on(Harness.run(agent, ticket)))
    statusIs(yield* world.on(Harness.resume(agent, paused)), "succeeded")
    const shown = [["image", "document"], ["image"]]
    expect(world.server.requests.slice(1).map(shownIn)).toEqual([shown, shown])
  })
)

it(
  "masks the credentials in a built-in tool's error, and runs no call on a rounded integer",
  scenario(function* () {
    const calls = [
      { name: "Bash", input: { command: "cat error.txt; exit 1" } },
      { name: "Bash", rawInput: '{"command":"touch ran","timeout":9007199254740993123}' }
    ]
    const world = yield* makeWorld(() => [{ calls }, "Done."], {
      builtInTools: ["Bash"],
      nativeEffects: { Bash: "idempotent" }
    })
    writeFileSync(join(world.folder, "error.txt"), "No route to postgres://app:hunter2@db.example/orders")
    const agent = Agent.make("support", { instructions, nativePolicy: { Bash: Policy.allow } })
    statusIs(yield* world.on(Harness.run(agent, ticket)), "succeeded")
    for (const record of [resultsIn(world.asked[1]), yield* world.journal].map((value) => JSON.stringify(value))) {
      expect(record).toContain("db.example/orders")
      expect(record).toContain("9007199254740993123")
      expect(record).not.toContain("hunter2")
    }
    expect(existsSync(join(world.folder, "ran"))).toBe(false)
  })
)

it(
  "fails on an empty response that ends for an unknown reason",
  scenario(function* () {
    const world = yield* makeWorld(() => () => ({ finishReason: "other" }))
    const outcome = yield* world.on(Harness.run(Agent.make("support", { instructions }), ticket))
    expect(statusIs(outcome, "failed").error).toMatchObject({ reason: "invalid_response" })
  })
)

it(
  "caps a subagent's calls too, and names the vendor and the hosted tools",
  scenario(function* () {
    const search = { name: "WebSearch", input: { query: "order A1" } }
    const script = withSubagent([{ calls: [delegate(), search] }, "Done."], ["Checked."])
    const world = yield* makeWorld(
      () => (asked) =>
        asked.request?.headers["x-claude-code-request-class"] === "auxiliary" ? "Found." : script(asked)
    )
    const settings = { subagents: { clerk }, builtInTools: ["WebSearch"], vendor: "aws" }
    const { provider, events } = overheard(
      claudeAt(world.server.url, { ...settings, nativeEffects: { WebSearch: "read" } })
    )
    const searching = { vendor: "aws", hostedTools: ["web_search"] }
    expect((yield* Effect.provide(Provider.Provider, provider)).models).toMatchObject([searching])

    const agent = Agent.make("support", { instructions, budget: { maxOutputTokens: 300 } })
    statusIs(yield* world.on(Harness.run(agent, ticket), provider), "succeeded")
    expect(world.asked.map(({ maxOutputTokens = Infinity }) => maxOutputTokens <= 300)).toEqual([
      true,
      true,
      true,
      true
    ])
    expect(events("model.requested")).toContainEqual(expect.objectContaining({ ...searching, nested: true }))
  })
)
