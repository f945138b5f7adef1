import { randomUUID } from "node:crypto"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as ManagedRuntime from "effect/ManagedRuntime"
import * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { API_KEY, DESCRIPTION, HELPER, INSTRUCTIONS, MODEL, TASK, toolNames } from "../job.js"

const model = { id: MODEL }

const providerOf = async (load, { baseURL, ownClient }) => {
  const { OpenAiProvider } = await load("integrations/openai/index.js")
  if (!ownClient) return OpenAiProvider.layerConfig({ model, apiKey: Redacted.make(API_KEY), baseUrl: baseURL })
  const [{ OpenAI }, { Provider }] = await Promise.all([import("openai"), load("index.js")])
  return Provider.layerModel(OpenAiProvider.adapter(new OpenAI({ baseURL, apiKey: API_KEY })), { model })
}

const storeOf = async (load, { filename, url }) => {
  if (filename) return (await load("sqlite.js")).SqliteStore.layer({ filename })
  if (url) return (await load("postgres.js")).PostgresStore.layer({ url })
  return (await load("index.js")).RunStore.layerMemory
}

/** Everything is on: validation, a rule on each write, every budget, a keyed hash chain, spans and metrics. */
export const prepare = async ({ job, lookup, dist = new URL("../../dist/", import.meta.url), ...setup }) => {
  const load = (file) => import(new URL(file, dist))
  const { Agent, Harness, Policy, Tool } = await load("index.js")
  const steps = job.steps * (1 + job.children)
  const budget = {
    maxSteps: steps,
    maxToolCalls: steps,
    maxTotalTokens: 10_000_000,
    maxCostUsd: 100,
    maxDuration: "1 hour"
  }
  const names = toolNames(job)
  const looking = Agent.make(HELPER, {
    instructions: INSTRUCTIONS,
    tools: names.map((name) =>
      Tool.make(name, {
        description: DESCRIPTION,
        input: Schema.Struct({ id: Schema.Int }),
        output: Schema.String,
        effect: "write",
        run: lookup
      })
    ),
    policy: Object.fromEntries(
      names.map((name) => [name, ({ input }) => (input.id < 0 ? Policy.ask("odd") : Policy.allow)])
    ),
    budget
  })
  const agent =
    job.children > 0
      ? Agent.make("lead", {
          instructions: INSTRUCTIONS,
          tools: [Agent.asTool(looking, { description: DESCRIPTION })],
          budget
        })
      : looking
  const keys = [{ id: "bench", secret: Redacted.make("a key for the benchmark") }]
  const runtime = ManagedRuntime.make(
    Harness.layerWith({ keys, limits: { maxChildren: Math.max(1, job.children) } }).pipe(
      Layer.provide(await storeOf(load, setup)),
      Layer.merge(await providerOf(load, setup))
    )
  )
  const converse = () => {
    const sessionId = job.turns > 1 ? randomUUID() : undefined
    return (onText) =>
      Harness.stream(agent, { tenantId: "acme", actorId: "sam", runId: randomUUID(), sessionId, task: TASK }).pipe(
        Stream.runForEachChunk((events) =>
          Effect.sync(() => {
            for (const event of events) if (event.kind === "text.delta") onText(event.text)
          })
        ),
        runtime.runPromise
      )
  }
  return Object.assign(converse, { close: () => runtime.dispose() })
}
