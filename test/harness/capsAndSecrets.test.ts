import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Agent, Harness, ModelError, Provider, ProviderError } from "effect-harness"
import { FakeProvider } from "effect-harness/testing"
import { inMemory, request } from "./desk.js"

const agent = Agent.make("desk", { instructions: "" })

it.effect("an attached text file counts towards the prompt by its size", () =>
  Effect.gen(function* () {
    const data = Buffer.from("a,b,c\n".repeat(60_000)).toString("base64")
    const attachments = [{ type: "file", mediaType: "text/csv", data }] as const
    const outcome = yield* Harness.run(agent, { ...request, attachments, budget: { maxInputTokens: 50_000 } })
    expect(outcome).toMatchObject({ status: "limited", usage: { steps: 0 } })
  }).pipe(Effect.provide(FakeProvider.layer(["Hi"])), inMemory())
)

const message = "postgres://app:sesame@db is down"
const manifest = { manifestVersion: 1, provider: "own", adapterVersion: "1", capabilities: [], extensions: {} } as const

it.effect.each([new ProviderError({ message }), new ModelError({ reason: "server", retryable: false, message })])(
  "a runtime's own error is recorded with no credentials (%#)",
  (error) =>
    Effect.map(Harness.run(agent, request), (outcome) =>
      expect(outcome).toMatchObject({ error: { message: "postgres://[redacted]@db is down" } })
    ).pipe(Effect.provide(Provider.layer({ manifest, run: () => Effect.fail(error) })), inMemory())
)
