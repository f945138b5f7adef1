import { randomUUID } from "node:crypto"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as ManagedRuntime from "effect/ManagedRuntime"
import * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { API_KEY, DESCRIPTION, INSTRUCTIONS, MODEL, TASK, toolNames } from "../job.js"

const adapterOver = {
  sdk: async (baseURL, load) => {
    const [{ OpenAI }, { OpenAiProvider }] = await Promise.all([import("openai"), load("integrations/openai/index.js")])
    return OpenAiProvider.adapter(new OpenAI({ baseURL, apiKey: API_KEY }))
  },
  http: async (baseURL, load) => {
    const Adapters = await load("model/adapters.js")
    return Adapters.chatCompletionsAdapter(
      Adapters.httpSend({
        url: `${baseURL}/chat/completions`,
        headers: { authorization: Redacted.make(`Bearer ${API_KEY}`) },
        fields: { stream: true, stream_options: { include_usage: true } }
      })
    )
  }
}

/** Everything is on: validation, a rule on each write, every budget, a keyed hash chain, spans and metrics. */
export const prepare = async ({
  job,
  baseURL,
  lookup,
  transport,
  filename,
  dist = new URL("../../dist/", import.meta.url)
}) => {
  const load = (file) => import(new URL(file, dist))
  const { Agent, Harness, Policy, Provider, RunStore, Tool } = await load("index.js")
  const { SqliteStore } = await load("sqlite.js")
  const names = toolNames(job)
  const agent = Agent.make("bench", {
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
    budget: {
      maxSteps: job.steps,
      maxToolCalls: job.steps,
      maxTotalTokens: 10_000_000,
      maxCostUsd: 100,
      maxDuration: "1 hour"
    }
  })
  const runtime = ManagedRuntime.make(
    Harness.layerWith({ keys: [{ id: "bench", secret: Redacted.make("a key for the benchmark") }] }).pipe(
      Layer.provide(filename ? SqliteStore.layer({ filename }) : RunStore.layerMemory),
      Layer.merge(
        transport === "default"
          ? (await load("integrations/openai/index.js")).OpenAiProvider.layerConfig({
              model: { id: MODEL },
              apiKey: Redacted.make(API_KEY),
              baseUrl: baseURL
            })
          : Provider.layerModel(await adapterOver[transport](baseURL, load), { model: { id: MODEL } })
      )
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
