import { expect, it } from "@effect/vitest"
import { Effect, Schema, Stream } from "effect"
import { Agent, Harness, Provider, Tool } from "effect-harness"
import { FakeProvider } from "effect-harness/testing"
import { inMemory, key, request } from "./desk.js"

it.effect("a stream gives the events as they are stored, though the provider changes a result that it was given", () =>
  Effect.gen(function* () {
    const run = () => Effect.succeed({ cents: 1 })
    const lookup = Tool.make("lookup", { description: "", input: Schema.Struct({}), effect: "read", run })
    const { manifest } = yield* Effect.provide(Provider.Provider, FakeProvider.layer([]))
    const meddling = Provider.make({
      manifest,
      run: (_, link) =>
        Effect.map(link.proposeTools([{ id: "a", name: "lookup", input: {} }]), (answer) => {
          if (answer._tag === "Results") Object.assign(answer.results[0] ?? {}, { output: "changed" })
          return { status: "completed", output: "Done" }
        })
    })
    const streamed = yield* Harness.stream(Agent.make("a", { instructions: "", tools: [lookup] }), request).pipe(
      Stream.runCollect,
      Effect.provideService(Provider.Provider, meddling)
    )
    const stored = yield* Stream.runCollect(Harness.events(key))
    expect(JSON.stringify(stored)).toContain('"cents":1')
    expect([...streamed]).toEqual([...stored])
  }).pipe(inMemory())
)
