// SupportOps behind the HTTP API, with runs that wait for you. Everything is in memory, and no model is called.
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import * as Config from "effect/Config"
import * as Console from "effect/Console"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import { App, Dispatcher, Harness, RunStore } from "effect-harness"
import { ApiKeys, Server } from "effect-harness/http"
import { agents, providers } from "./app.js"
import * as Ledger from "./Ledger.js"
import { dollars, Orders, sampleOrders } from "./Orders.js"

const tenantId = "acme"

const orders = [
  ...sampleOrders,
  { tenantId, orderId: "1044", item: "Burr set", totalCents: 6_000 },
  { tenantId, orderId: "1045", item: "Milk frother", totalCents: 3_500 }
]

const tickets = {
  "ticket-7301": "Refund order 1041, it arrived cracked",
  "ticket-7302": "Refund $500 on order 1045",
  "ticket-7303": "Refund order 1044, it is the wrong size",
  "ticket-7304": "Refund order 1043, the desk never arrived",
  "ticket-7305": "Refund $180 on order 1042, the boiler leaks"
}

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
  for (const [runId, task] of Object.entries(tickets)) {
    yield* Effect.provide(Harness.run(agent, { tenantId, actorId: "sam", runId, task }), context)
  }
})

const program = Effect.gen(function* () {
  const port = yield* Config.withDefault(Config.integer("PORT"), 8787)
  const permissions = ["read", "start", "approve"] as const
  const kim = yield* ApiKeys.mint({ tenantId, actorId: "kim", permissions })
  const sam = yield* ApiKeys.mint({ tenantId, actorId: "sam", permissions })

  const serve = Effect.gen(function* () {
    yield* openTickets
    yield* Console.log(`
Open ${(yield* Server.Server).url} and sign in with one of these keys:

  kim, who can approve:          ${Redacted.value(kim.key)}
  sam, who asked and so cannot:  ${Redacted.value(sam.key)}

Two refunds wait for approval, and one has an unknown result. Ctrl-C stops the server.
`)
    return yield* Effect.never
  })

  const server = Server.layer({ port }).pipe(
    Layer.provide(Dispatcher.layer()),
    Layer.provideMerge(App.layer({ agents, providers, services: Orders.layer(ledger, orders) })),
    Layer.provideMerge(Harness.layer),
    Layer.provide([RunStore.layerMemory, ApiKeys.layer([kim.entry, sam.entry])])
  )
  return yield* Effect.provide(serve, server)
})

NodeRuntime.runMain(program)
