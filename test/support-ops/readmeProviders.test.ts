import dns from "node:dns"
import { readFileSync } from "node:fs"
import { join } from "node:path"
import { beforeAll, expect, it } from "@effect/vitest"
import { ConfigProvider, Effect, Layer } from "effect"
import { Harness, type Provider } from "effect-harness"
import { AnthropicProvider } from "effect-harness/anthropic"
import { OpenAiProvider } from "effect-harness/openai"
import { SqliteStore } from "effect-harness/sqlite"
import { LoopbackServer } from "effect-harness/testing"
import { vi } from "vitest"
import { support } from "../../examples/support-ops/agent.js"
import * as Ledger from "../../examples/support-ops/Ledger.js"
import { Orders } from "../../examples/support-ops/Orders.js"
import { script } from "../../examples/support-ops/script.js"
import { withDispatcher } from "../model/network.js"
import { folderForFile } from "../support/temporary.js"

const readme = readFileSync(new URL("../../README.md", import.meta.url), "utf8")

/** Evaluates the README's line that declares this name. */
const providerIn = (name: string): Layer.Layer<Provider.Provider, unknown> => {
  const [line] = new RegExp(`^const ${name} = \\w+Provider\\..*$`, "m").exec(readme) ?? expect.unreachable()
  return new Function("OpenAiProvider", "AnthropicProvider", `${line}\nreturn ${name}`)(
    OpenAiProvider,
    AnthropicProvider
  )
}

const folder = folderForFile()

// Should a client ever go around the dispatcher, it still cannot find a vendor.
beforeAll(() => {
  const { lookup } = dns
  const spy = vi.spyOn(dns, "lookup").mockImplementation((host, ...rest) => {
    if (host !== "127.0.0.1") throw new Error(`A client looked up ${host}`)
    lookup(host, ...rest)
  })
  return () => spy.mockRestore()
})

const THINKING_TOKENS = 8_000

it.scopedLive.each([
  ["openai", "https://api.openai.com/v1/responses"],
  ["anthropic", "https://api.anthropic.com/v1/messages"]
] as const)(
  "the README's provider line takes a refund through a 429, a pause and a new release: %s",
  ([name, endpoint]) =>
    Effect.gen(function* () {
      const server: LoopbackServer.LoopbackServer = yield* LoopbackServer.make((context) => {
        if (server.requests.length === 1) return { error: "rate_limit" }
        if ((context.maxOutputTokens ?? Number.POSITIVE_INFINITY) < THINKING_TOKENS) return { finishReason: "length" }
        return { reasoning: `Step ${context.turn}`, ...script(context) }
      })
      // The clients address the vendors, and every request is turned to the loopback server before it connects.
      const addressed = new Set<string>()
      yield* withDispatcher((request) => {
        addressed.add(`${request.origin}${request.path}`)
        return { ...request, origin: server.url }
      })
      const ledger = Ledger.memory()
      const inNewProcess = () =>
        Effect.provide([
          providerIn(name),
          Orders.layer(ledger),
          Layer.provide(Harness.layer, SqliteStore.layer({ filename: join(folder, `${name}.db`) }))
        ])

      const ticket = { tenantId: "acme", actorId: "sam", runId: "r1", task: "Refund $180 on order 1042" }
      const paused = yield* Harness.run(support, ticket).pipe(inNewProcess())
      if (paused.status !== "waiting_for_approval") return expect.unreachable(JSON.stringify(paused))
      expect(yield* ledger.refundsOf("acme", "1042")).toEqual([])
      expect(JSON.stringify(server.requests[2]?.body)).toContain("Step 0")

      const kim = { tenantId: "acme", actorId: "kim" }
      const reworded = { ...support, instructions: `${support.instructions} Be brief.` }
      const outcome = yield* Effect.forEach(paused.pending, ({ id }) =>
        Harness.decide({ ...kim, runId: "r1", pendingId: id, verdict: "approve" })
      ).pipe(Effect.andThen(Harness.resume(reworded, { ...kim, checkpointId: paused.checkpointId })), inNewProcess())

      expect(outcome).toMatchObject({ output: { action: "refunded" }, usage: { steps: 4 } })
      expect(yield* ledger.refundsOf("acme", "1042")).toMatchObject([{ cents: 18_000 }])
      expect(server.requests.flatMap(({ refusal }) => refusal ?? [])).toEqual([])
      expect(JSON.stringify(server.requests[3]?.body)).toContain("Be brief.")
      expect([...addressed]).toEqual([endpoint])
    }).pipe(Effect.withConfigProvider(ConfigProvider.fromJson({ OPENAI_API_KEY: "dummy", ANTHROPIC_API_KEY: "dummy" })))
)
