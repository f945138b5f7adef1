// SupportOps behind the HTTP API, with runs that wait for you. Everything is in memory, and no model is called.
import { createHash } from "node:crypto"
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import * as Config from "effect/Config"
import * as Console from "effect/Console"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { App, Dispatcher, Harness, RunStore } from "effect-harness"
import { ApiKeys, Server } from "effect-harness/http"
import { FakeProvider } from "effect-harness/testing"
import { agents } from "./app.js"
import * as Ledger from "./Ledger.js"
import { dollars, Orders, sampleOrders } from "./Orders.js"
import { script } from "./script.js"

const tenantId = "acme"

const orders = [
  ...sampleOrders,
  { tenantId, orderId: "1044", item: "Burr set", totalCents: 6_000 },
  { tenantId, orderId: "1045", item: "Milk frother", totalCents: 3_500 },
  { tenantId, orderId: "1046", item: "Roaster", totalCents: 90_000 }
]

const tickets = [
  { customer: "c1", task: "Refund order 1041, it arrived cracked" },
  { customer: "c2", task: "Refund $500 on order 1045" },
  { customer: "c3", task: "Refund $90 on order 1046, the drum is scratched" },
  { customer: "c1", task: "Refund order 1044, it is the wrong size" },
  { customer: "c4", task: "Refund order 1043, the desk never arrived" },
  { customer: "c5", task: "Refund $180 on order 1042, the boiler leaks" },
  { customer: "c3", task: "Refund the rest of order 1046, it has stopped heating" }
]

// The script costs nothing. It is given a price, in dollars per million tokens, so that there is a cost to show.
const providers = { scripted: FakeProvider.layer(script, { model: { id: "scripted" } }) }
const prices = { scripted: { input: 3, output: 15 } }

/** Anyone can guess these keys, which suits made-up orders on this machine alone. Real keys come from `ApiKeys.mint`. */
const keyOf = (actorId: string): string => `demo-${actorId}`
const entries = ["kim", "sam"].map(
  (actorId): ApiKeys.Entry => ({
    hash: `sha256:${createHash("sha256").update(keyOf(actorId)).digest("hex")}`,
    tenantId,
    actorId,
    permissions: ["read", "start", "approve"]
  })
)

const refunds = Ledger.memory()
let gatewayIsDown = true

/** The first payment for order 1044 gets no answer, which leaves a write for a person to settle. */
const ledger: Ledger.Ledger = {
  ...refunds,
  pay: Effect.fnUntraced(function* (refund, ...terms) {
    if (refund.orderId === "1044" && gatewayIsDown) {
      gatewayIsDown = false
      return yield* Effect.fail("the payment gateway timed out")
    }
    const paid = yield* refunds.pay(refund, ...terms)
    if (paid) yield* Console.log(`Ledger: refunded ${dollars(refund.cents)} on order ${refund.orderId}`)
    return paid
  })
}

const openTickets = Effect.gen(function* () {
  const { agent, context } = yield* (yield* App.Catalogue).select({ agent: "support" })
  for (const [index, { customer, task }] of tickets.entries()) {
    const request = { tenantId, actorId: "sam", runId: `ticket-${7301 + index}`, task, metadata: { customer } }
    yield* Effect.provide(Harness.run(agent, request), context)
  }
})

const program = Effect.gen(function* () {
  const port = yield* Config.withDefault(Config.integer("PORT"), 8787)

  const serve = Effect.gen(function* () {
    yield* openTickets
    yield* Console.log(`
Open ${(yield* Server.Server).url} and sign in with one of these keys:

  kim, who can approve:          ${keyOf("kim")}
  sam, who asked and so cannot:  ${keyOf("sam")}

Three refunds wait for approval, and one has an unknown result. Ctrl-C stops the server.
`)
    return yield* Effect.never
  })

  const server = Server.layer({ host: "127.0.0.1", port }).pipe(
    Layer.provide(Dispatcher.layer()),
    Layer.provideMerge(App.layer({ agents, providers, services: Orders.layer(ledger, orders) })),
    Layer.provideMerge(Harness.layerWith({ prices })),
    Layer.provide([RunStore.layerMemory, ApiKeys.layer(entries)])
  )
  return yield* Effect.provide(serve, server)
})

NodeRuntime.runMain(program)
