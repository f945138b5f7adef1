import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Agent, Harness } from "effect-harness"
import { FakeProvider } from "effect-harness/testing"
import { inMemory, request, withStatus } from "./desk.js"

const run = (runId: string, more: object = {}) =>
  Harness.run(Agent.make("chat", { instructions: "" }), { ...request, runId, sessionId: "s", ...more })

it.effect("only a session's last turn can be replaced, and asking again is still a repeat", () =>
  Effect.gen(function* () {
    yield* Effect.all([run("a"), run("b")])
    for (const more of [
      { replaces: "a" },
      { replaces: "z" },
      { replaces: "b", sessionId: undefined },
      { replaces: "b", actorId: "kim" }
    ])
      expect(yield* Effect.flip(run("c", more))).toMatchObject({ _tag: "InvalidRequest" })
    for (const _ of [1, 2]) withStatus("succeeded", yield* run("c", { replaces: "b" }))
  }).pipe(Effect.provide(FakeProvider.layer(() => "hello")), inMemory())
)
