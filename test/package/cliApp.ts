// A user's app, which cli.test.ts copies into the installed project. It prints what it pays.
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { Agent, Policy, Tool } from "effect-harness"
import { FakeProvider, type ScriptContext } from "effect-harness/testing"

enum Task {
  Stall = "stall",
  Overdraw = "overdraw"
}

const pay = Tool.make("pay", {
  description: "Pay someone",
  input: Schema.Struct({ to: Schema.String }),
  effect: "write",
  run: ({ to }) =>
    to === Task.Overdraw ? Effect.fail(new Tool.Rejected("no funds")) : Effect.sync(() => console.log(`Paid ${to}`))
})

export const agents = [
  Agent.make("clerk", {
    instructions: "Pay.",
    tools: [pay],
    policy: {
      pay: ({ input }) =>
        input.to === Task.Overdraw ? Policy.allow : Policy.ask({ reason: "a payment", allowSelfApproval: true })
    }
  })
]

const script = ({ prompt, turn, results }: ScriptContext) => {
  const asked = (task: Task) => JSON.stringify(prompt).includes(task)
  if (turn > 0) return `The payment: ${results[0]?.status}`
  if (asked(Task.Stall) && process.env.STALL) return { text: ["Thinking ", "on"], hang: true, cutAfter: 1 }
  return { calls: [{ name: "pay", input: { to: asked(Task.Overdraw) ? Task.Overdraw : "ann\u001b[2K\u202e" } }] }
}

export const providers = { scripted: FakeProvider.layer(script) }

// A handle that is never closed, as a connection pool would be.
setInterval(() => {}, 1_000)
