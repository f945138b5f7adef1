// What the compiler knows of an agent, and what it refuses. `npm run check` holds each line to that.
import { Context, Data, Effect, Layer, Pool, Schema } from "effect"
import { Agent, Harness, type Provider, Tool } from "effect-harness"

class CurrentUser extends Context.Tag("CurrentUser")<CurrentUser, string>() {}
class Bank extends Context.Tag("Bank")<Bank, Pool.Pool<string>>() {}
class NoOrder extends Data.TaggedError("NoOrder") {}

const options = {
  description: "Refund an order",
  input: Schema.Struct({ orderId: Schema.String, cents: Schema.Int }),
  effect: "write",
  run: () => Effect.all([CurrentUser, Effect.flatMap(Bank, Pool.get), Effect.fail(new NoOrder())])
} as const

const refund = Tool.make("refund", { ...options, rejects: ["NoOrder"] })
const note = Tool.make("note", {
  description: "Note",
  input: Schema.Struct({ text: Schema.String }),
  effect: "write",
  run: async () => "ok"
})

// @ts-expect-error It has no error with this tag.
Tool.make("refund", { ...options, rejects: ["NoOrdr"] })

export const error: Tool.Error<typeof refund> = new NoOrder()

// The call's Scope and what `provide` gives are not asked of the caller.
const support = Agent.make("support", {
  instructions: "Resolve the ticket.",
  tools: [refund, note],
  requires: ["tools", "acme.receipts", { schema: "wire.response", version: 1 }],
  provide: ({ actorId }) => Layer.succeed(CurrentUser, actorId)
})

// @ts-expect-error There is no such capability.
Agent.make("support", { instructions: "", requires: ["tool"] })

export const waitingCents: Effect.Effect<number, Harness.StartError, Bank | Harness.Harness | Provider.Provider> =
  Effect.map(
    Harness.run(support, { tenantId: "acme", actorId: "sam", runId: "r1", task: "Refund order 1042" }),
    (outcome) => {
      const [entry] = outcome.status === "waiting_for_approval" ? outcome.pending : []
      return entry?.kind === "approval" && entry.tool === "refund" ? entry.input.cents : 0
    }
  )
