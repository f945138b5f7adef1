import { tool } from "@openai/agents"
import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { Agent, Harness, RunStore, Tool } from "effect-harness"
import type { OpenAiAgentsProvider } from "effect-harness/openai-agents"
import { LoopbackServer, type Script, type ScriptContext } from "effect-harness/testing"
import { expect } from "vitest"
import { z } from "zod"
import { providerFor } from "./provider.js"

export { clientFor, providerFor } from "./provider.js"

export const sam = { tenantId: "acme", actorId: "sam", runId: "r1" }

export const call = (name: string, input = {}) => ({ calls: [{ name, input }] })

export const instructionsIn = ({ prompt: [first] }: ScriptContext) => (first?.role === "system" ? first.content : "")

export const resultsIn = (question: ScriptContext | undefined) =>
  question?.results.map((result) => (result.status === "completed" ? result.output : result.reason))

/** A native function tool that notes its calls in `ran`. */
export const nativeTool = (name: string, ran: Array<string>, options: object = {}) =>
  tool({
    name,
    description: name,
    parameters: z.object({ to: z.string() }),
    execute: async ({ to }) => {
      ran.push(`${name} ${to}`)
      return `${name} done`
    },
    ...options
  })

/** A server, a store and a harness agent with a `refund` tool. Every start and resume builds a new provider. */
export const world = (
  script: Script,
  options: OpenAiAgentsProvider.Options | ((url: string) => OpenAiAgentsProvider.Options),
  definition: object = {}
) =>
  Effect.gen(function* () {
    const asked: Array<ScriptContext> = []
    const refunds: Array<string> = []
    const server = yield* LoopbackServer.make((question) => {
      asked.push(question)
      const entry = typeof script === "function" ? script : script[question.turn]
      return (typeof entry === "function" ? entry(question) : entry) ?? { error: "invalid_request" }
    })
    const refund = Tool.make("refund", {
      description: "Refunds an order",
      input: Schema.Struct({ order: Schema.String }),
      effect: "write",
      run: ({ order }) => Effect.sync(() => refunds.push(order)).pipe(Effect.as("refunded"))
    })
    const agent = Agent.make("support", { instructions: "Help.", tools: [refund], ...definition })
    const harness = yield* Layer.build(Layer.provide(Layer.fresh(Harness.layer), Layer.fresh(RunStore.layerMemory)))
    const on = <A, E, R>(effect: Effect.Effect<A, E, R>) =>
      effect.pipe(
        Effect.provide(providerFor(server.url, typeof options === "function" ? options(server.url) : options)),
        Effect.provide(harness)
      )
    const resume = (paused) =>
      on(Harness.resume(agent, { tenantId: sam.tenantId, actorId: sam.actorId, checkpointId: paused.checkpointId }))
    const decide = (paused, verdict: "approve" | "reject") =>
      Effect.forEach(paused.pending, ({ id }) => on(Harness.decide({ ...sam, actorId: "kim", pendingId: id, verdict })))
    return {
      agent,
      asked,
      refunds,
      server,
      harness,
      on,
      decide,
      resume,
      run: (request = {}) => on(Harness.run(agent, { ...sam, task: "Refund order A1", ...request })),
      answer: (paused, verdict: "approve" | "reject" = "approve") => {
        expect(paused).toMatchObject({ status: "waiting_for_approval" })
        return Effect.andThen(decide(paused, verdict), resume(paused))
      },
      journal: on(
        Effect.map(Stream.runCollect(Harness.events({ tenantId: sam.tenantId, runId: sam.runId })), Chunk.toArray)
      )
    }
  })
