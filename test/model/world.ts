import { Chunk, Effect, Layer, Schema, Stream } from "effect"
import { Agent, Harness, type Provider, RunStore, Tool } from "effect-harness"

export const sam = { tenantId: "acme", actorId: "sam" }
export const request = { ...sam, runId: "r1", task: "Refund order A1" }

export const lookup = (order = "A1") => ({ name: "lookup", input: { order } })
export const refund = (order = "A1") => ({ name: "refund", input: { order } })

type ProviderLayer = Layer.Layer<Provider.Provider, unknown>

/** One store, and a new harness and provider for everything done to it, as after a restart. */
export const makeWorld = (
  store: Layer.Layer<RunStore.RunStore, unknown> = RunStore.layerMemory,
  settings: Parameters<typeof Harness.layerWith>[0] = {}
) =>
  Effect.gen(function* () {
    const harness = Layer.provide(Harness.layerWith(settings), Layer.succeedContext(yield* Layer.build(store)))
    const ran: Array<string> = []
    const tool = (name: string, effect: "read" | "write") =>
      Tool.make(name, {
        description: name,
        input: Schema.Struct({ order: Schema.String }),
        effect,
        run: ({ order }) => Effect.sync(() => ran.push(`${name} ${order}`)).pipe(Effect.as("ok"))
      })
    const tools = [tool("lookup", "read"), tool("refund", "write")]
    const agent = Agent.make("support", { instructions: "Help the customer.", tools })
    const on = (provider: ProviderLayer) => Effect.provide(Layer.merge(harness, provider))
    const journal = (runId = "r1") =>
      Stream.runCollect(Harness.events({ tenantId: "acme", runId })).pipe(
        Effect.map(Chunk.toReadonlyArray),
        Effect.provide(harness)
      )
    const paused = <A extends { readonly status: string }>(outcome: A) => {
      if (outcome.status !== "waiting_for_approval") throw new Error(`Not paused: ${JSON.stringify(outcome)}`)
      return outcome as Extract<A, { readonly status: "waiting_for_approval" }>
    }
    const run = (provider: ProviderLayer, fields: Partial<Parameters<typeof Harness.run>[1]> = {}) =>
      Harness.run(agent, { ...request, ...fields }).pipe(on(provider))
    type Outcome = Effect.Effect.Success<ReturnType<typeof run>>
    const resume = (provider: ProviderLayer, outcome: Outcome, migrate = false) =>
      Harness.resume(agent, { ...sam, checkpointId: paused(outcome).checkpointId, migrate }).pipe(on(provider))
    const answerer = (outcome: Outcome, pendingId: string) => ({
      ...sam,
      actorId: "kim",
      runId: outcome.runId,
      pendingId
    })
    const decide = (outcome: Outcome, verdict: "approve" | "reject" = "approve") =>
      Effect.forEach(paused(outcome).pending, ({ id }) => Harness.decide({ ...answerer(outcome, id), verdict })).pipe(
        Effect.provide(harness)
      )
    const settle = (outcome: Outcome, answer: Pick<Parameters<typeof Harness.settle>[0], "candidate" | "resolution">) =>
      Effect.forEach(paused(outcome).pending, ({ id }) => Harness.settle({ ...answerer(outcome, id), ...answer })).pipe(
        Effect.provide(harness)
      )
    const kinds = (prefix: string) =>
      Effect.map(journal(), (events) => events.map((event) => event.kind).filter((kind) => kind.startsWith(prefix)))
    return { agent, tools, ran, on, journal, kinds, paused, run, resume, decide, settle }
  })
