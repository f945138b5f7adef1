import { Context, Effect } from "effect"
import { Agent, Policy } from "effect-harness"
import { expect, expectTypeOf, it } from "vitest"

class Filter extends Context.Tag("Filter")<Filter, { readonly passes: (text: string) => boolean }>() {}

it("guards can be written inline, and what they need is the agent's need", () => {
  const plain = Agent.make("a", {
    instructions: "",
    guards: { output: [(text) => !text.includes("x"), async (_, { actorId }) => Policy.deny(actorId)] }
  })
  const needy = Agent.make("b", {
    instructions: "",
    guards: { input: [(text) => text !== "", (text) => Effect.map(Filter, ({ passes }) => passes(text))] }
  })
  expectTypeOf(plain).toEqualTypeOf<Agent.Agent<string>>()
  expectTypeOf(needy).toEqualTypeOf<Agent.Agent<string, Filter>>()
  // @ts-expect-error Text is no verdict.
  Agent.make("c", { instructions: "", guards: { input: [(text) => text] } })
  expect(needy.guards.input).toHaveLength(2)
})
