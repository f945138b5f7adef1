import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { Agent, Policy, Tool } from "effect-harness"
import { FakeProvider, type ScriptContext } from "effect-harness/testing"

/** What a task asks for: `pay` waits for an approver, `hold` for `release`, and `lose` leaves a write uncertain. */
export const script = ({ prompt, turn }: ScriptContext) => {
  const [part] = prompt.findLast((message) => message.role === "user")?.content ?? []
  const steps = (part?.type === "text" ? part.text : "").split(" ")
  const name = steps[turn] ?? ""
  return ["pay", "payLarge", "paySoon", "hold", "lose"].includes(name) ? { calls: [{ name }] } : "Done"
}

/** A small app whose runs a test can steer, and what its tools have done. */
export const makeWorld = () => {
  const paid: Array<string> = []
  const held: Array<string> = []
  const gate = Effect.unsafeMakeLatch(false)
  const input = Schema.Struct({})
  const payment = <Name extends string>(name: Name) =>
    Tool.make(name, {
      description: "Pay",
      input,
      effect: "write",
      run: (_, { tenantId, runId }) => Effect.sync(() => paid.push(`${tenantId}/${runId}`))
    })
  const hold = Tool.make("hold", {
    description: "Wait",
    input,
    effect: "read",
    run: (_, { runId }) => Effect.suspend(() => Effect.as(gate.await, held.push(runId)))
  })
  const lose = Tool.make("lose", { description: "Fail", input, effect: "write", run: () => Effect.fail("timed out") })
  const agent = Agent.make("clerk", {
    instructions: "Do as the task says.",
    tools: [payment("pay"), payment("payLarge"), payment("paySoon"), hold, lose],
    policy: {
      pay: Policy.ask("money moves"),
      payLarge: Policy.ask({ reason: "a lot of money moves", roles: ["finance"] }),
      paySoon: Policy.ask({ reason: "the offer lapses", expiresIn: "1 hour" }),
      lose: Policy.allow
    }
  })
  const app = { agents: [agent], providers: { fake: FakeProvider.layer(script) } }
  return { agent, app, paid, held, release: gate.open }
}
