import { Agent, Harness, Policy } from "effect-harness"
import { expect, it } from "vitest"
import { makeWorld, refund, scenario, statusIs, ticket } from "./world.js"

it(
  "goes on from a summary once a run has outgrown its context",
  scenario(function* () {
    let refunds = 0
    const world = yield* makeWorld(() => ({ tools }) => {
      if (tools.length === 0) return "GIST"
      return refunds < 3 ? { calls: [refund(`${refunds++}`.repeat(1_200))] } : "Done"
    })
    const options = { tools: world.tools, policy: { refund: Policy.allow }, context: { maxTokens: 1_800 } }
    const agent = Agent.make("support", { instructions: "Help.", ...options })
    expect(statusIs(yield* world.on(Harness.run(agent, ticket)), "succeeded").output).toBe("Done")
    expect(world.ran).toHaveLength(3)
    expect(JSON.stringify(world.asked.at(-1)?.prompt)).toContain("GIST")
  })
)
