import { existsSync, readFileSync } from "node:fs"
import { join } from "node:path"
import * as ConfigProvider from "effect/ConfigProvider"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import { Agent, Harness, Policy } from "effect-harness"
import { ClaudeAgentExtensions, ClaudeAgentProvider } from "effect-harness/claude-agent"
import { expect, it } from "vitest"
import { makeProxy } from "../../../src/integrations/claude-agent/proxy.js"
import { apiKey, claudeAt } from "./provider.js"
import { eventually, lookup, makeWorld, scenario, statusIs, ticket } from "./world.js"

const instructions = "Help."
const agent = Agent.make("support", { instructions })

const isRunning = (pid: number): boolean => {
  try {
    // A process that has exited stays listed, in state Z, until its parent collects it.
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"))
  } catch {
    return false
  }
}

const listeners = () => process.getActiveResourcesInfo().filter((name) => name === "TCPServerWrap").length

it(
  "leaves no process, listener or folder when a run is cancelled during a command",
  scenario(function* () {
    const command = 'sleep 600 & echo "$PPID $$ $! $HOME $CLAUDE_CONFIG_DIR" > facts.tmp; mv facts.tmp facts; wait'
    const world = yield* makeWorld(() => [{ calls: [{ name: "Bash", input: { command } }] }], {
      builtInTools: ["Bash"]
    })
    const before = listeners()
    const permissive = Agent.make("support", { instructions, nativePolicy: { Bash: Policy.allow } })
    const running = yield* Effect.fork(world.on(Harness.run(permissive, ticket)))
    const facts = join(world.folder, "facts")
    yield* Effect.raceFirst(
      eventually(() => existsSync(facts)),
      Fiber.join(running)
    )
    const [child, shell, sleeper, ...folders] = readFileSync(facts, "utf8").trim().split(" ")
    const alive = () => [child, shell, sleeper].map((pid) => isRunning(Number(pid)))
    expect([alive(), listeners(), folders.map(existsSync)]).toEqual([[true, true, true], before + 1, [true, true]])

    const { tenantId, actorId, runId } = ticket
    yield* world.on(Harness.cancel({ tenantId, actorId, runId }))
    statusIs(yield* Fiber.join(running), "cancelled")
    expect([alive()[0], folders.map(existsSync)]).toEqual([false, [false, false]])
    yield* Effect.timeout(
      eventually(() => !alive().includes(true) && listeners() === before),
      "30 seconds"
    )
    expect((yield* world.journal).map(({ kind }) => kind).slice(-2)).toEqual(["tool.uncertain", "run.cancelled"])
  })
)

it(
  "records each of the SDK's retries as a step",
  scenario(function* () {
    let calls = 0
    const world = yield* makeWorld(() => () => (calls++ === 0 ? { error: "overloaded" } : "Done"))
    expect(statusIs(yield* world.on(Harness.run(agent, ticket)), "succeeded").usage.steps).toBe(2)
    const failures = (yield* world.journal).flatMap((event) => (event.kind === "model.failed" ? event.data.error : []))
    expect(failures).toMatchObject([{ reason: "overloaded", status: 529 }])
  })
)

it(
  "fails at once on a wrong key, and keeps it out of the journal",
  scenario(function* () {
    const world = yield* makeWorld(() => [{ error: { reason: "auth", message: `${apiKey} is not valid` } }])
    const { error } = statusIs(yield* world.on(Harness.run(agent, ticket)), "failed")
    expect([error, world.asked.length]).toMatchObject([{ _tag: "ModelError", reason: "auth" }, 1])
    expect(JSON.stringify(yield* world.journal)).not.toContain(apiKey)
  })
)

it(
  "charges the SDK's compaction, and runs no tool that its response names",
  scenario(function* () {
    let steps = 0
    const world = yield* makeWorld(() => ({ request }) => {
      if (request?.headers["x-claude-code-request-class"] !== "main") {
        return { text: "<summary>Orders were looked up.</summary>", calls: [lookup("Z9")] }
      }
      steps++
      if (steps === 4) return { error: "context_length" }
      return steps < 4 ? { calls: [lookup(`A${steps}`)] } : "Done"
    })
    const looking = Agent.make("support", { instructions, tools: world.tools })
    const { usage } = statusIs(yield* world.on(Harness.run(looking, ticket)), "succeeded")
    const purposes = (yield* world.journal).flatMap(ClaudeAgentExtensions.trace.readAll).map(({ purpose }) => purpose)
    expect(purposes).toContain("compaction")
    expect(usage.steps).toBe(world.asked.length)
    expect(world.ran).toEqual(["lookup A1", "lookup A2", "lookup A3"])
  })
)

it(
  "leaves thinking out when the budget has no room for it",
  scenario(function* () {
    const world = yield* makeWorld(() => ["Done"])
    statusIs(yield* world.on(Harness.run(agent, { ...ticket, budget: { maxOutputTokens: 500 } })), "succeeded")
    const { max_tokens, thinking, context_management } = world.server.requests[0]?.body ?? {}
    expect([max_tokens, thinking, context_management]).toEqual([500, undefined, undefined])
  })
)

it.each([
  [{ builtInTools: ["Reed"] }, /no built-in tool named Reed/],
  [{ builtInTools: ["lookup"] }, /lookup names both/],
  [{ sdk: { pathToClaudeCodeExecutable: "/no/such/claude" } }, /SDK failed.*no\/such\/claude/s],
  [{ sdk: { cwd: "/no/such/folder" } }, /no\/such\/folder/],
  [{ sdk: { mcpServers: { mail: { command: "/bin/false" } } } }, /MCP server mail/]
])("fails with the cause, and spends nothing, given %j", (settings, message) =>
  scenario(function* () {
    const world = yield* makeWorld(() => ["Done"], settings)
    const outcome = yield* world.on(Harness.run(Agent.make("support", { instructions, tools: world.tools }), ticket))
    expect(statusIs(outcome, "failed").error).toMatchObject({
      _tag: "ProviderError",
      message: expect.stringMatching(message)
    })
    expect(world.asked).toEqual([])
  })()
)

it.each<[object, RegExp]>([
  [{ sdk: { permissionMode: "bypassPermissions" } }, /sdk.permissionMode is not supported/],
  [{ sdk: { hooks: { PreToolUse: [] } } }, /Use the agent's policy/],
  [{ sdk: { env: { CLAUDE_CODE_USE_BEDROCK: "1" } } }, /cannot set CLAUDE_CODE_USE_BEDROCK/],
  [{ sdk: { env: { ANTHROPIC_BASE_URL: "http://127.0.0.1" } } }, /cannot set ANTHROPIC_BASE_URL/],
  [{ sdk: { mcpServers: { harness: {} } } }, /harness is taken/],
  [{ nativeEffects: { Read: "readonly" } }, /nativeEffects.Read must be/],
  [{ baseUrl: "" }, /baseUrl must start with/]
])("refuses %j", async (settings, message) => {
  const error = await Effect.runPromise(
    Effect.flip(Effect.provide(Effect.void, claudeAt("http://127.0.0.1", settings)))
  )
  expect(error).toMatchObject({ _tag: "InvalidDefinition", message: expect.stringMatching(message) })
})

it(
  "reads its key and URL from Config, and its SDK options from the request",
  scenario(function* () {
    const world = yield* makeWorld(() => ["Done"])
    const tenants: Array<string> = []
    const settings = { ANTHROPIC_API_KEY: "configured-dummy", ANTHROPIC_BASE_URL: `${world.server.url}/` }
    const configured = ClaudeAgentProvider.layerConfig({
      model: { id: "claude-haiku-4-5" },
      sdk: ({ tenantId }) => {
        tenants.push(tenantId)
        return { cwd: world.folder, env: { PATH: "/usr/bin:/bin" } }
      }
    })
    const run = world.on(Harness.run(agent, ticket), Layer.orDie(configured))
    statusIs(yield* Effect.withConfigProvider(run, ConfigProvider.fromJson(settings)), "succeeded")
    expect([tenants, world.server.requests[0]?.headers["x-api-key"]]).toEqual([["acme"], "configured-dummy"])
  })
)

it(
  "takes at its port only model calls that carry the child's own key",
  scenario(function* () {
    const { key, requests, url } = yield* makeProxy
    const statusOf = (path: string, given: string, body = "{}") =>
      Effect.promise(
        async () => (await fetch(url + path, { method: "POST", headers: { "x-api-key": given }, body })).status
      )
    expect(yield* statusOf("/v1/messages", crypto.randomUUID())).toBe(401)
    expect(yield* statusOf("/v1/messages/batches", key)).toBe(404)
    expect(yield* statusOf("/v1/messages", key, "{")).toBe(400)
    expect(yield* requests.size).toMatchObject({ value: 0 })
  })
)
