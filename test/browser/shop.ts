import { Effect, Schema } from "effect"
import { Agent, Policy, Tool } from "effect-harness"
import { FakeProvider, type ScriptContext } from "effect-harness/testing"
import { eventually, serve } from "../http/support.js"

/** Proposes a refund for each "CENTS on ORDER" in the task, and then repeats to the customer all that it was told. */
export const script = ({ prompt, turn }: ScriptContext) => {
  const task = prompt.find(({ role }) => role === "user").content[0].text
  const inputs = [...task.matchAll(/(\d+) on (\w+)/g)].map(([, cents, orderId]) => ({ orderId, cents: Number(cents) }))
  if (turn === 0 && inputs.length > 0) return { calls: inputs.map((input) => ({ name: "refund", input })) }
  return `Dear customer: ${prompt.at(-1).content.map(({ result }) => result?.reason ?? "all is well")}`
}

const reason = "refunds on this order would reach $900.00"

/** An order's name picks its rule. Any other needs one approver. */
const rules = {
  small: Policy.allow,
  lost: Policy.allow,
  banned: Policy.deny("the customer is banned"),
  brief: Policy.ask({ reason, expiresIn: "1 millis" }),
  pair: Policy.ask({ reason, approvers: 2 }),
  draft: Policy.ask({ reason, editable: ["cents"] }),
  large: Policy.ask({ reason, roles: ["board"], escalate: [{ after: "1 millis", roles: ["finance"] }] })
}

/** An agent that refunds. Paying the order "slow" waits for `release`, and "lost" never gets an answer. */
export const makeShop = ({ described = true, ...options } = {}) => {
  const paid: Array<number> = []
  const gate = Effect.unsafeMakeLatch(false)
  const refund = Tool.make("refund", {
    description: "Refund an order",
    input: Schema.Struct({ orderId: Schema.String, cents: Schema.Int }),
    effect: "write",
    describe: described ? ({ cents, orderId }) => `Refund $${(cents / 100).toFixed(2)} on order ${orderId}` : undefined,
    run: Effect.fnUntraced(function* ({ orderId, cents }) {
      if (orderId === "lost") return yield* Effect.fail("the gateway timed out")
      if (orderId === "slow") yield* gate.await
      return { refundId: `re_${paid.push(cents)}` }
    })
  })
  const agent = Agent.make("clerk", {
    instructions: "Refund.",
    tools: [refund],
    policy: { refund: ({ input }) => rules[input.orderId] ?? Policy.ask(reason) },
    ...options
  })
  return { agent, refund, paid, release: () => Effect.runSync(gate.open) }
}

export const serveShop = async ({ shop = makeShop(), ...options } = {}) => {
  const app = { agents: [shop.agent], providers: { fake: FakeProvider.layer(script) }, ...options.app }
  const server = await serve({ ...options, app })
  return {
    ...server,
    ...shop,
    at: (runId: string) => `${server.url}/#/inbox?run=${runId}`,
    decide: (who: string, runId: string, body: object) => server.call(who, "POST", `/v1/runs/${runId}/decide`, body),
    /** Until a tool of the run has started. */
    working: (runId: string) => eventually(async () => (await server.get(runId)).usage.toolCalls).toBe(1)
  }
}
