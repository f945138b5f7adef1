// A process that serves SupportOps, and a desk that delegates to it, as one runner of a cluster, until SIGTERM.
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import { Effect, Layer, Logger, LogLevel, Redacted } from "effect"
import { Agent, App } from "effect-harness"
import { Cluster } from "effect-harness/cluster"
import { Authenticator, Server } from "effect-harness/http"
import { FakeProvider } from "effect-harness/testing"
import { support } from "../../examples/support-ops/agent.js"
import type { Ledger } from "../../examples/support-ops/Ledger.js"
import { Orders } from "../../examples/support-ops/Orders.js"
import { script } from "../../examples/support-ops/script.js"
import { openLedger, orders } from "./business.js"

export interface Setup {
  readonly cluster: Cluster.Options
  readonly ledger: string
  /** How long a model call takes, and how long a payment takes on each side of the moment when the money moves. */
  readonly modelMillis: number
  readonly paymentMillis: number
  readonly verbose: boolean
}

/** The runner sends itself the signal at this point of its next payment. */
export interface Trap {
  readonly point: "before paying" | "after paying"
  readonly signal: "SIGKILL" | "SIGSTOP" | "SIGTERM"
}

export type Report = "loaded" | { readonly url: string } | { readonly trappedOrder: number }

const report = (message: Report) =>
  Effect.async<void>((resume) => void process.send?.(message, () => resume(Effect.void)))

let trap: Trap | undefined

const reach = (point: Trap["point"], orderId: string) =>
  Effect.suspend(() => {
    if (trap?.point !== point) return Effect.void
    const { signal } = trap
    trap = undefined
    return Effect.map(report({ trappedOrder: Number(orderId) }), () => void process.kill(process.pid, signal))
  })

const ledgerOf = ({ ledger: folder, paymentMillis }: Setup): Ledger => {
  const ledger = openLedger(folder)
  return {
    refundsOf: (_, orderId) => Effect.sync(() => ledger.refundsOf(orderId)),
    // Like a request that is already on the wire, it cannot be called back.
    pay: (refund) =>
      Effect.gen(function* () {
        yield* reach("before paying", refund.orderId)
        yield* Effect.sleep(paymentMillis)
        ledger.add(refund)
        yield* reach("after paying", refund.orderId)
        yield* Effect.sleep(paymentMillis)
        return true
      }).pipe(Effect.uninterruptible)
  }
}

const authenticator = Layer.succeed(Authenticator.Authenticator, {
  authenticate: (token) => {
    const [tenantId = "", actorId = ""] = Redacted.value(token).split(".")
    return Effect.succeed({ tenantId, actorId, roles: [], permissions: ["read", "start", "approve"] as const })
  }
})

const serve = (setup: Setup) => {
  const scripted = FakeProvider.layer((context) => ({ ...script(context), delay: setup.modelMillis }))
  const billing = Agent.make("billing", {
    instructions: "Have support make the refund.",
    tools: [Agent.asTool(support, { description: "Makes refunds", provider: scripted })]
  })
  const desk = Agent.make("desk", { instructions: "Hand refunds to billing.", handoffs: [billing] })
  const providers = {
    scripted,
    delegating: FakeProvider.layer([
      { calls: [{ name: "transfer_to_billing" }] },
      ({ prompt }) => {
        const first = prompt.find(({ role }) => role === "user")
        const task = first?.role === "user" ? first.content.find((part) => part.type === "text")?.text : undefined
        return { calls: [{ name: "support", input: { task } }] }
      },
      "It is done."
    ]),
    stalling: FakeProvider.layer((context) => {
      const turn = script(context)
      return turn.calls ? turn : { text: ["Hel", "lo", " there"], cutAfter: 2, hang: true }
    }),
    throwing: FakeProvider.layer(() => {
      throw new TypeError("a bug in the provider")
    }),
    crashing: FakeProvider.layer(() => process.exit(70))
  }
  const app = App.layer({ agents: [support, desk], providers, services: Orders.layer(ledgerOf(setup), orders) })
  Effect.flatMap(Server.Server, report).pipe(
    Effect.zipRight(Effect.never),
    Effect.provide(
      Server.layer({ port: 0, console: false }).pipe(
        Layer.provide(Cluster.layer(setup.cluster)),
        Layer.provide([app, authenticator])
      )
    ),
    Logger.withMinimumLogLevel(setup.verbose ? LogLevel.Info : LogLevel.None),
    NodeRuntime.runMain
  )
}

process.on("message", (message: Setup | Trap) => {
  if ("signal" in message) trap = message
  else serve(message)
})
process.on("disconnect", () => process.exit())
process.send?.("loaded" satisfies Report)
